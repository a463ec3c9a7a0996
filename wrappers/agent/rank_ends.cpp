#include "wrappers/agent/rank_ends.hpp"

#include <chrono>

#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {

bool await_within_grace(const std::function<bool()>& done) {
    return wait_until(std::chrono::steady_clock::now() + std::chrono::seconds{grace_seconds + 2}, done);
}

void await_rank_ends(const std::filesystem::path& run) {
    std::vector<RankNumber> running = list_ranks(run);
    await_within_grace([&] {
        while (!running.empty() && read_rank_end(rank_folder(run, running.back()))) running.pop_back();
        return running.empty();
    });
}

}  // namespace mpiprof

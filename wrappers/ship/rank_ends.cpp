#include "wrappers/ship/rank_ends.hpp"

#include <chrono>
#include <thread>

#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {

bool await_within_grace(const std::function<bool()>& done) {
    using std::chrono::steady_clock;
    const auto deadline = steady_clock::now() + std::chrono::seconds{grace_seconds + 2};
    while (!done()) {
        if (steady_clock::now() > deadline) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds{20});
    }
    return true;
}

void await_rank_ends(const std::filesystem::path& run) {
    std::vector<RankNumber> running = list_ranks(run);
    await_within_grace([&] {
        while (!running.empty() && read_rank_end(rank_folder(run, running.back()))) running.pop_back();
        return running.empty();
    });
}

}  // namespace mpiprof

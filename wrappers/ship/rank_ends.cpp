#include "wrappers/ship/rank_ends.hpp"

#include <chrono>
#include <thread>

#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {

void await_rank_ends(const std::filesystem::path& run) {
    using std::chrono::steady_clock;
    const auto deadline = steady_clock::now() + std::chrono::seconds{grace_seconds + 2};
    for (const RankNumber rank : list_ranks(run)) {
        while (!read_rank_end(rank_folder(run, rank))) {
            if (steady_clock::now() > deadline) return;
            std::this_thread::sleep_for(std::chrono::milliseconds{20});
        }
    }
}

}  // namespace mpiprof

// What late ranks did beyond what the waiting ranks did, in the step before they met.
#pragma once

#include <span>
#include <vector>

#include "resolver/analysis/waits/extra_time.hpp"
#include "resolver/analysis/waits/matching.hpp"
#include "resolver/analysis/waits/waits.hpp"

namespace mpiprof {

/// A wait, as far as the late rank's step outside MPI was the longer one.
struct DirectWait {
    const Instance* waiter = nullptr;
    double ns = 0;  ///< of all the calls that this one stands for
};

/// What a rank's whole run allows as an excuse for coming late.
struct LateRank {
    RankId id;
    std::int64_t period_ns = 0;  ///< of its samples; 0 without any of running code
    double late_ns = 0;          ///< by how much it came late in all
    double on_core_ns = 0;
    double io_ns = 0;
    double blocked_ns = 0;
    double core_wait_ns = 0;
    double unmeasured_ns = 0;
};

struct DelayPart {
    Lateness lateness{};
    ExtraFunction extra;  ///< the shares of a delay add up to 1
};
using Delay = std::vector<DelayPart>;

/// The paths of the instances' steps are those of `paths`. `ranks` is by Instance::rank.
/// Where the steps have too few samples, the ranks' whole profiles are asked if `is_important`.
Delay explain_delay(std::span<const DirectWait> waits, std::span<const LateRank> ranks, FunctionPaths& paths,
                    bool is_important);

}  // namespace mpiprof

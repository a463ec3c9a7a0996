// The whole way from a profile to its hottest loops with their estimates.
#pragma once

#include "resolver/analysis/analysis.hpp"
#include "resolver/analysis/loops/loops.hpp"

namespace mpiprof {

struct LoopRequest {
    std::size_t most = 5;            ///< 0 for all
    std::optional<std::string> cpu;  ///< LLVM's name; by default this machine's
};

struct HotLoops {
    std::vector<Loop> loops;
    std::vector<Problem> warnings;
};

/// In the program's own computing, whatever the view folds.
HotLoops find_hot_loops(const Analysis& analysis, const LoopRequest& request);

/// The answer of `mpiprof loops`.
Report loop_report(std::shared_ptr<const NamedMeasurements> job, View view, const LoopRequest& request);

}  // namespace mpiprof

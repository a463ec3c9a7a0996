// The calls that --probe has counted, added up over the chosen ranks.
#pragma once

#include <optional>
#include <vector>

#include "resolver/analysis/analysis.hpp"
#include "wrappers/rundir/patch_lines.hpp"

namespace mpiprof {

struct CallsOfCaller {
    std::optional<Frame> caller;
    std::int64_t calls = 0;
    std::int64_t wall_ns = 0;
};

struct CallsOfRank {
    RankNumber rank = 0;
    std::int64_t calls = 0;
    std::int64_t wall_ns = 0;
};

struct ProbeSum : ProbedFunction {
    std::vector<CallsOfCaller> callers;  ///< the longest first
    std::vector<CallsOfRank> ranks;      ///< those that have loaded its file
};

/// The longest first. A function that some ranks could not patch is in it twice.
std::vector<ProbeSum> sum_probes(const Analysis& analysis);

}  // namespace mpiprof

// The tallies of probes and of measured loops.
#pragma once

#include "resolver/model/tallies.hpp"
#include "wrappers/rundir/patch_lines.hpp"

namespace mpiprof {

inline constexpr TallyKind<ProbedFunction> probe_tallies{"probes"};

struct ProbedCalls {
    std::uint32_t probe = 0;  ///< its place among the rank's `probe_tallies`
    LocationId call_site;     ///< may be none
    std::int64_t calls = 0;
    std::int64_t wall_ns = 0;
};
inline constexpr TallyKind<ProbedCalls> probe_caller_tallies{"probe-callers"};

inline constexpr TallyKind<TimedLoop> loop_tallies{"loops"};

}  // namespace mpiprof

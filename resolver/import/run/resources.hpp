// The tallies of a rank's memory and cores. A rank has at most one of each.
#pragma once

#include "resolver/model/tallies.hpp"
#include "wrappers/rundir/resource_lines.hpp"

namespace mpiprof {

inline constexpr TallyKind<MemoryUse> memory_tallies{"memory"};
inline constexpr TallyKind<CorePlacement> placement_tallies{"placement"};

std::optional<MemoryUse> memory_of(const Rank& rank);
std::optional<CorePlacement> placement_of(const Rank& rank);

}  // namespace mpiprof

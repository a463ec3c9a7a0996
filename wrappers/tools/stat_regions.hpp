// mpiprof-rank's side of the marked regions: tells the program what to count, and reads the sums.
#pragma once

#include <span>

#include "wrappers/counters/counter.hpp"
#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {

void describe_counters(RegionBlock& block, std::span<const Counter> counters);

/// Those with a finished call, as they were first entered.
std::vector<ScopeCounts> read_regions(const RegionBlock& block, std::span<const Counter> counters);

/// Marks that do not pair up, and what could not be counted.
std::vector<Problem> region_warnings(const RegionBlock& block);

}  // namespace mpiprof

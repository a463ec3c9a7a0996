// mpiprof-rank's side of the marked regions. Under --tool=stat they count events, and under the sampling
// tools their wall time.
#pragma once

#include <memory>
#include <span>

#include "wrappers/collector/collector.hpp"
#include "wrappers/counters/counter.hpp"
#include "wrappers/rundir/environment.hpp"
#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {

/// `place` is the one that it gets among the counters.
Counter wall_clock_counter(std::size_t place);

/// Tells the program what to count in its regions.
void count_in_regions(RegionBlock& block, std::span<const Counter> counters);

/// Those with a finished call, in the order in which they were first entered.
std::vector<ScopeCounts> read_regions(const RegionBlock& block, std::span<const Counter> counters);

std::vector<Problem> region_warnings(const RegionBlock& block);

std::unique_ptr<Collector> collect_region_times(Environment& environment);

}  // namespace mpiprof

// Finds each kept instance's counterparts on the other ranks, and with them how long it waited, and for whom.
//
// A call has waited until the last rank arrived that did so before the call returned. That one rule serves
// all calls: an eager send, or a leaf of a reduction, has returned before its late partner arrives.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "resolver/analysis/waits/clocks.hpp"
#include "wrappers/rundir/instance_lines.hpp"

namespace mpiprof {

struct Instance {
    KeptInstance kept;
    std::uint32_t rank = 0;
    HostNumber host = 0;
    float chance = 1;  ///< that its rank kept it
    bool ends_mpi = false;

    // match_instances finds these.
    float match_chance = 0;  ///< that all which tells its wait was kept; 0 where that is not so
    std::int64_t wait_ns = 0;
    const Instance* late = nullptr;  ///< null without a wait
};

/// `ranks` has the instances of each rank of MPI_COMM_WORLD. They are reordered, and their times are set to
/// one clock. Returns the error that remains between the clocks.
double match_instances(std::span<std::vector<Instance>> ranks, std::size_t hosts);

}  // namespace mpiprof

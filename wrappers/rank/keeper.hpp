// The life of a rank: claim its folder, run the program under the tool, record the end.
#pragma once

#include <string>
#include <vector>

#include "wrappers/rank/relay.hpp"
#include "wrappers/rank/spawned.hpp"
#include "wrappers/rundir/plan.hpp"

namespace mpiprof {

/// Returns the wait status with which the rank is to end. A child of MPI_Comm_spawn has an `origin`.
int keep_rank(const Plan& plan, const std::vector<std::string>& command, const RelayLink& link,
              const std::optional<SpawnOrigin>& origin);

}  // namespace mpiprof

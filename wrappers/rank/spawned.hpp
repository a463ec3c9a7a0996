// The children of MPI_Comm_spawn. They become further ranks of the run, numbered after MPI_COMM_WORLD.
// wrappers/inject/mpi/spawn.cpp has the side inside the program.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/rundir/plan.hpp"

namespace mpiprof {

struct SpawnOrigin {
    RankNumber parent = 0;
    RankNumber world_size = 0;
    RankNumber first_number = 0;  ///< of the children of this call
};

struct SpawnOrder {
    Plan plan;  ///< with the tool that the parent chose
    SpawnOrigin origin;
};

/// Nothing where this host does not see the parent's record.
std::optional<SpawnOrder> read_spawn_order(const std::filesystem::path& record,
                                           const std::string& first_number);

/// Sets the variables, for the program to inherit, with which it can pass the plan on.
void offer_plan_to_children(const Plan& plan, std::optional<RankNumber> world_size);

/// Warns of the children that ran without mpiprof. With forced libraries that is a violation.
LoaderOutcome check_children(const Plan& plan, const RankFolder& rank_folder);

}  // namespace mpiprof

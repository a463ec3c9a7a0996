// The records of MPI_Comm_spawn: spawn.<pid>.txt in the parent's folder, and parent.txt in each child's.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {

struct UnreachedChildren {
    std::string command;
    RankNumber count = 0;
    std::string reason;  ///< "not-found", "not-shared", "unknown-mpi" or "no-plan"
};

std::vector<UnreachedChildren> read_unreached_children(const RankFolder& folder);

/// The rank that spawned this one; nothing for a rank of MPI_COMM_WORLD.
std::optional<RankNumber> read_parent(const RankFolder& folder);
void write_parent(const std::filesystem::path& rank_folder, RankNumber parent);

}  // namespace mpiprof

// MPI_Comm_spawn and MPI_Comm_spawn_multiple. The launcher starts the children, so they inherit nothing from
// their parent. Here each command gets mpiprof-rank in front, as the first ranks' did.
// wrappers/rank/spawned.hpp has the other side.
#pragma once

#include "wrappers/inject/mpi/calls.hpp"

namespace mpiprof {

void prepare_spawning();

/// Makes the call, and notes in spawn.<pid>.txt whether the children were reached.
/// Where they were not and libraries are forced, it ends the process.
Word spawn_children(const Call& call);

}  // namespace mpiprof

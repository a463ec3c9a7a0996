// Asks MPI how many ranks it sees. Under the wrong launcher that is 1, in each of N processes.
#pragma once

namespace mpiprof {

/// The size of MPI_COMM_WORLD, or 0 where MPI is not running or its handles are of an unknown kind.
int world_size(const void* caller);

}  // namespace mpiprof

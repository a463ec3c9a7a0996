// Counts and times MPI calls by function and call site, in memory that mpiprof-rank saves.
// It takes no lock and is safe from any thread.
#pragma once

#include <cstdint>

#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {

void start_call_table();

/// As MPI sees it.
void note_world_size(int size);

inline MpiSite mpi_site(MpiFunction function, const void* return_address) {
    return reinterpret_cast<std::uintptr_t>(return_address) << mpi_function_bits |
           static_cast<MpiSite>(function);
}

/// From now on mpiprof-rank sees the thread in this call, even if it never returns. Returns the time.
std::int64_t begin_call(MpiSite site);

void end_call(MpiSite site, std::int64_t started_ns);

/// For a thread that has left its call by a jump or an exception.
void abandon_call();

}  // namespace mpiprof

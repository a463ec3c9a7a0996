// Counts and times of MPI calls, by function and call site, and their way into mpi.<pid>.txt.
#pragma once

#include <cstdint>
#include <ctime>

#include "wrappers/rundir/mpi_functions.hpp"

namespace mpiprof {

inline std::int64_t monotonic_ns() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * std::int64_t{1'000'000'000} + now.tv_nsec;
}

void prepare_call_table();

/// As MPI sees it.
void note_world_size(int size);

/// Adds a call that ends now. Takes no lock and is safe from any thread.
/// The record is rewritten at exit, when MPI starts and ends, and whenever the run has grown by a
/// twentieth (2 to 30 seconds): a process may be killed at any time.
void count_call(MpiFunction function, const void* return_address, std::int64_t started_ns);

}  // namespace mpiprof

// Counts and times of MPI calls, by function and call site, and their way into mpi.<pid>.txt.
#pragma once

#include <cstdint>
#include <ctime>

#include "wrappers/rundir/mpi_functions.hpp"

namespace mpiprof {

#define MPIPROF_ENUMERATOR(c_name, fortran_name) fortran_name,
enum class MpiFunction : std::uint8_t { MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_ENUMERATOR) };
#undef MPIPROF_ENUMERATOR

inline std::int64_t monotonic_ns() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * std::int64_t{1'000'000'000} + now.tv_nsec;
}

/// Adds a call that ends now. Takes no lock and is safe from any thread.
/// The record is rewritten at exit, after MPI_Init and MPI_Finalize, and whenever the run has grown by a
/// twentieth (2 to 30 seconds): a process may be killed at any time.
void count_call(MpiFunction function, const void* return_address, std::int64_t started_ns);

}  // namespace mpiprof

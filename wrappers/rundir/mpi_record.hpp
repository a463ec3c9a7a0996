// The wall time of MPI calls, as measured inside each process: mpi.<pid>.txt.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/rundir/layout.hpp"

namespace mpiprof {

struct TimedMpiCall {
    std::uint32_t pid = 0;
    std::string function;              ///< "MPI_Barrier", whichever binding was called
    std::uint64_t return_address = 0;  ///< a run-time address in that process; 0 where not kept
    std::uint64_t calls = 0;
    std::int64_t wall_ns = 0;
};

/// Of all processes in a rank's folder, by pid. None where a killed process saved them too long before its
/// end. Throws an Error where one is damaged: a part of the times would pass for all.
std::vector<TimedMpiCall> read_mpi_times(const RankFolder& folder, std::optional<std::int64_t> rank_wall_ns);

/// The size of MPI_COMM_WORLD as MPI itself saw it; the largest, where several processes started MPI.
std::optional<std::uint32_t> read_world_size(const RankFolder& folder);

}  // namespace mpiprof

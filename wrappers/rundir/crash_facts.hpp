// How a process failed, as it noted itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/rundir/cpu_features.hpp"

namespace mpiprof {

enum class Ending { signal, mpi_abort, exit };

struct CrashFacts {
    Ending ending = Ending::signal;
    int number = 0;                              ///< the signal, MPI_Abort's code or the exit status
    int signal_code = 0;                         ///< si_code
    std::optional<std::uint64_t> fault_address;  ///< where an instruction caused the signal
    std::optional<std::uint32_t> sender;         ///< where a process sent it
    bool stack_overflow = false;
    std::int64_t time_ns = 0;  ///< since the epoch
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;
    std::string architecture;  ///< "x86_64", "aarch64"
    bool under_valgrind = false;
    std::uint64_t instruction_address = 0;
    std::vector<std::byte> instruction;  ///< from the faulting one's first byte on
    CpuFeatures cpu{};                   ///< for SIGILL
    std::uint64_t omitted_frames = 0;    ///< left out of the middle of a deep stack
    std::uint32_t omitted_at = 0;        ///< the number of frames inside them
    bool stack_complete = false;
};

}  // namespace mpiprof

// How a process failed, as it noted itself: crash.<pid>.txt. It holds addresses, never the stack's memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/cpu_features.hpp"
#include "wrappers/rundir/layout.hpp"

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

struct RecordedFrame {
    std::uint64_t address = 0;
    bool is_return_address = false;
    std::string path;  ///< as the kernel shows it; empty outside the code of files
    std::uint64_t file_offset = 0;
};

struct CrashRecord {
    CrashFacts facts;
    std::vector<RecordedFrame> frames;  ///< innermost first, without the recorder's own
};

/// Those of all processes in a rank's folder, the earliest first. For `damage`, see record.hpp.
std::vector<CrashRecord> read_crash_records(const RankFolder& folder, std::vector<Problem>* damage = nullptr);

}  // namespace mpiprof

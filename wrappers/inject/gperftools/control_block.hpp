// The memory that mpiprof-rank shares with every process that it profiles with gperftools.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace mpiprof {

inline constexpr const char* libprofiler_name = "libprofiler.so.0";

/// Names the copy of libprofiler that mpiprof-rank has found.
inline constexpr const char* libprofiler_variable = "MPIPROF_LIBPROFILER";

inline constexpr std::uint32_t pprof_frequency = 100;
inline constexpr std::uint32_t highest_pprof_frequency = 4000;

struct ControlBlock {
    static constexpr const char* variable = "MPIPROF_GPERFTOOLS";

    pid_t program;
    std::int64_t flush_seconds;
    std::uint64_t largest_file;  ///< ulimit -f

    std::atomic<bool> paused;   ///< samples are dropped
    std::atomic<bool> stopped;  ///< no further part begins
    std::atomic<std::uint64_t> parts_begun;
    std::atomic<std::uint64_t> parts_finished;
    std::atomic<std::int64_t> cpu_ns;      ///< of all processes, up to their last parts
    std::atomic<std::int64_t> reached_ns;  ///< how much of that the timers' signals stood for
    std::atomic<bool> walker_failed;
    std::atomic<bool> walks_by_frame_pointers;
    std::atomic<int> write_error;
    std::array<char, 512> load_error;
};

}  // namespace mpiprof

// The memory that mpiprof-rank shares with every process that it profiles with gperftools.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdint>

namespace mpiprof {

struct ControlBlock {
    static constexpr const char* variable = "MPIPROF_GPERFTOOLS";

    std::array<char, PATH_MAX> library;  ///< libprofiler
    std::array<char, PATH_MAX> rank_folder;
    pid_t program;
    std::int64_t flush_seconds;
    std::uint64_t largest_file;  ///< ulimit -f

    std::atomic<bool> paused;   ///< samples are dropped
    std::atomic<bool> stopped;  ///< no further part begins
    std::atomic<std::uint64_t> parts_begun;
    std::atomic<std::uint64_t> parts_finished;
    std::atomic<int> write_error;
    std::array<char, 512> load_error;
};

}  // namespace mpiprof

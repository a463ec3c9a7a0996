// The parts into which the wall time of a rank's main thread is divided. docs/wall-time.md defines them.
#pragma once

#include <array>
#include <cstdint>

namespace mpiprof {

/// In nanoseconds. No moment is in two parts.
struct WallTime {
    std::int64_t compute = 0;
    std::int64_t mpi = 0;  ///< in calls and polling loops, whatever the scheduler does
    std::int64_t io = 0;   ///< reading and writing files, on a core or not
    std::int64_t blocked = 0;
    std::int64_t core_wait = 0;
    std::int64_t openmp_wait = 0;
    std::int64_t startup = 0;
    std::int64_t unmeasured = 0;

    std::int64_t outside_mpi() const { return compute + io + blocked + core_wait + openmp_wait + unmeasured; }
    std::int64_t total() const { return outside_mpi() + mpi + startup; }

    WallTime& operator+=(const WallTime& more);
};

struct WallPart {
    const char* key;
    const char* name;   ///< in a sentence
    const char* label;  ///< of a column
    std::int64_t WallTime::*ns;
};

inline constexpr std::array<WallPart, 8> wall_parts{{
    {"compute", "compute", "compute", &WallTime::compute},
    {"mpi", "MPI", "MPI", &WallTime::mpi},
    {"io", "I/O", "I/O", &WallTime::io},
    {"blocked", "blocked", "blocked", &WallTime::blocked},
    {"core_wait", "waiting for a core", "no core", &WallTime::core_wait},
    {"openmp_wait", "OpenMP waiting", "OpenMP", &WallTime::openmp_wait},
    {"startup", "start-up", "start-up", &WallTime::startup},
    {"unmeasured", "unmeasured", "unmeasured", &WallTime::unmeasured},
}};

inline WallTime& WallTime::operator+=(const WallTime& more) {
    for (const WallPart& part : wall_parts) this->*part.ns += more.*part.ns;
    return *this;
}

}  // namespace mpiprof

// How the program's processes see whether their rank is being measured, and ask mpiprof-rank to change that.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <atomic>

#include "wrappers/counters/usage.hpp"

namespace mpiprof {

struct PauseBlock {
    static constexpr const char* variable = "MPIPROF_PAUSE";

    /// Takes one PauseRequest on each connection, and closes it when the tool has switched.
    sockaddr_un address;
    socklen_t address_size;

    /// Rises by one at each switch, so an odd number means paused.
    std::atomic<std::uint64_t> switches;

    bool under_callgrind;  ///< each process switches its own instrumentation
    bool started_paused;
    std::atomic<bool> stopped;  ///< the recording has ended, and nothing resumes it

    bool is_paused() const { return switches % 2 == 1; }
};

struct PauseRequest {
    bool paused = false;
    Usage usage;  ///< of the caller so far: mpiprof-rank could not find that out before it ends
};

}  // namespace mpiprof

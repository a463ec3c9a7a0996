// The keeper's watch over a running program.
#pragma once

#include "wrappers/rank/session.hpp"
#include "wrappers/rank/size_guard.hpp"

namespace mpiprof {

struct ProgramEnd {
    int status = 0;                  ///< as wait gives it
    std::optional<int> stop_signal;  ///< the first request to end that came from outside
    std::int64_t ended_ns = 0;       ///< since the epoch
    std::int64_t wall_ns = 0;
    std::int64_t cpu_ns = 0;
    Deadline deadline;  ///< for finishing the profile
};

/// Delivers relayed signals, mirrors stops and serves pauses until the program has ended. Where it was
/// killed, nothing that it started is left afterwards.
ProgramEnd supervise(const Session& session, const RelayLink& link, SizeGuard& guard);

std::int64_t epoch_ns();

}  // namespace mpiprof

// The process that the launcher sees. It passes signals on, and ends as the program ended.
//
//     launcher ── relay ── keeper ─┬─ program
//                                  └─ perf
//
// The keeper does the work. It and the program have process groups of their own, so the launcher's
// SIGKILL reaches only the relay, and the keeper has time to save the profile.
#pragma once

#include <csignal>
#include <functional>

#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

/// The state that mpiprof-rank inherited and changed, and that the program must find as it was.
struct Inheritance {
    sigset_t blocked{};
    bool ignores_children = false;
    pid_t group = 0;
};

/// What the relay writes to the keeper for each signal.
struct RelayedSignal {
    int number;
    int code;
    pid_t sender;
    sigval value;
};

struct RelayLink {
    pid_t relay = 0;
    OwnedDescriptor signals;  ///< RelayedSignals; its end means that the relay was killed
    Inheritance inheritance;
};

/// Forks the keeper, which runs with all signals blocked and returns a wait status, and ends with that
/// status. With `ends_with_parent`, the death of the launcher counts as its SIGKILL.
[[noreturn]] void run_behind_relay(bool ends_with_parent, const std::function<int(const RelayLink&)>& keeper);

/// Lets go of standard input and output, so that whoever is at their other end notices when the program
/// closes them. Other descriptors stay: MPICH takes the closing of PMI_FD for the death of the rank.
void release_standard_streams();

}  // namespace mpiprof

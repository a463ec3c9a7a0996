// A small process beside a child, for the two things that mpiprof cannot do itself.
//
// It ends the child when mpiprof is killed. And it shows where a signal went: one that reached the watchdog
// too went to the whole process group, so the child has it already. A second Ctrl-C makes mpirun quit without
// cleaning up.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <vector>

#include "launcher/process/shell_scripts.hpp"
#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

/// How long a child may take between SIGTERM and SIGKILL.
inline constexpr std::chrono::seconds termination_grace{5};

class Watchdog {
public:
    /// The signals that mpiprof passes on must be blocked already. Where the watchdog cannot start, the job
    /// goes on without.
    Watchdog(pid_t child, const ScriptCommands& commands);
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;
    ~Watchdog();

    pid_t pid() const { return pid_; }

    /// From now on it ends these in place of the child.
    void watch(const std::vector<pid_t>& processes);

    /// Whether the watchdog got this signal too, just now.
    bool also_received(int signal);

private:
    OwnedDescriptor socket_;
    pid_t pid_ = -1;
};

}  // namespace mpiprof

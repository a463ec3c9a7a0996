// The user's program as a child process, held before its exec until the profiler is ready.
#pragma once

#include "wrappers/rank/relay.hpp"
#include "wrappers/tools/recording.hpp"

namespace mpiprof {

/// The file that a shell would run for `name`. Throws an Error with status 126 or 127.
std::filesystem::path locate_executable(const std::string& name, const Environment& environment);

/// Whom the program shares a process group with, and so who gets a relayed signal.
enum class Placement {
    under_launcher,  ///< its own group, signalled as a whole, as launchers do
    alone,           ///< its own group; a signal is for the program only
    at_terminal,     ///< the caller's group, so that it can read the terminal and hears its keys
};

Placement choose_placement(bool has_launcher);

class Program {
public:
    Program(const Launch& launch, const Inheritance& inheritance, Placement placement);
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;

    /// Ends a process that was never released.
    ~Program();

    pid_t pid() const { return pid_; }

    /// Lets it exec. Throws an Error with status 126 or 127 where that fails.
    void release();

    void relay(const RelayedSignal& relayed) const;

private:
    std::string file_;
    Placement placement_;
    pid_t pid_ = 0;
    OwnedDescriptor gate_;
    OwnedDescriptor exec_error_;
    bool released_ = false;
};

}  // namespace mpiprof

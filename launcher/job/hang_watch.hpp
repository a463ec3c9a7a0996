// Watches a running job from the launching host: it announces a deadlock, and enforces --hang-timeout.
//
// It reads one rank's record now and then, and those of all only when that rank stands still. Before it says
// or does anything, it asks all ranks for new states. It has a thread of its own, so that a slow file system
// does not hold up a signal on its way to the launcher.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "wrappers/message/ranges.hpp"

namespace mpiprof {

struct WatchedJob {
    std::string run;
    RankSelection ranks;  ///< those that tell where they stand
    std::optional<std::chrono::seconds> timeout;

    /// Prints the JSON of `mpiprof stacks`, with the hosts that do not share the run. Empty on a single host.
    std::vector<std::string> stacks_command;
};

class HangWatch {
public:
    /// The thread inherits the caller's signal mask, and ends with this object.
    void start(const WatchedJob& job);

    /// The timeout has passed without progress, and the ranks have saved their profiles.
    bool has_timed_out() const { return has_timed_out_; }

private:
    std::atomic<bool> has_timed_out_ = false;
    std::jthread thread_;
};

}  // namespace mpiprof

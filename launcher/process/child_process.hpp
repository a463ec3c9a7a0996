// launcher/process runs a child, usually mpirun, as if the user's shell had started it. A signal that is sent
// to mpiprof reaches the child exactly once, and the child does not outlive mpiprof. If the child is a shell
// script, the same holds for the commands that it runs. This header is all that other folders need.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/rundir/environment.hpp"

namespace mpiprof {

struct ChildRequest {
    std::vector<std::string> words;
    Environment environment = Environment::current();
    bool output_to_stderr = false;

    /// If set, gets each line of the child's output and errors, and the child gets no input.
    std::function<void(std::string_view)> on_line;

    /// With on_line: the child is ended when it has written nothing for this long.
    std::optional<std::chrono::seconds> idle_timeout;

    /// Brief work that can be done while the child starts.
    std::function<void()> meanwhile;

    /// Is asked twice a second. Once it says yes, the child is ended as by a timeout.
    std::function<bool()> must_end;
};

struct ChildEnd {
    std::optional<int> exit_code;
    std::optional<int> signal;
    std::optional<int> interrupt;  ///< the signal by which mpiprof was asked to stop meanwhile
    bool timed_out = false;

    /// As a shell gives it, but never 0 after an interrupt.
    int status() const;

    /// Whether it died of a fault of its own, such as SIGILL.
    bool crashed() const;
};

/// Throws an Error with status 126 or 127 where the child cannot be started.
ChildEnd run_child(const ChildRequest& request);

struct ChildOutput {
    ChildEnd end;
    std::vector<std::string> lines;  ///< of its output and its errors
};

/// For a short question, such as `mpirun --version`. Also throws an Error if the user interrupts it.
ChildOutput output_of(std::vector<std::string> words);

/// The same for another thread, while run_child runs the job: it leaves all signals to that. Returns the
/// child's standard output. `words` begin with a path, and `stop` ends the child.
std::string output_beside_job(const std::vector<std::string>& words, const std::stop_token& stop);

}  // namespace mpiprof

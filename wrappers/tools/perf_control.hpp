// The pair of pipes through which a running `perf record` takes commands, and acknowledges them.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

class PerfControl {
public:
    PerfControl() = default;
    PerfControl(OwnedDescriptor commands, OwnedDescriptor answers);

    /// Any command wakes perf, which then empties its rings. Never waits for it.
    void send(const std::string& command);

    /// True once perf has carried out all that was sent; false where it has ended, or stays silent.
    bool await_answers(std::chrono::seconds patience);

private:
    /// False at the end of the pipe.
    bool take_answers();

    OwnedDescriptor commands_;
    OwnedDescriptor answers_;
    std::ptrdiff_t unanswered_ = 0;
};

/// What pauses or resumes sampling, while mappings go on being recorded. `listing` is perf's answer to
/// "evlist"; without one, sampling can only begin.
std::vector<std::string> perf_switch_commands(std::string_view listing, bool paused);

}  // namespace mpiprof

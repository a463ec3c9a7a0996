// The pair of pipes through which a running `perf record` takes commands, and acknowledges them.
#pragma once

#include <chrono>
#include <string>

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

}  // namespace mpiprof

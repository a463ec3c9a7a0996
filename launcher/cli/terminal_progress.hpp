// Shows on standard error what work is going on, once it has taken a second.
#pragma once

#include <memory>

#include "wrappers/message/progress.hpp"

namespace mpiprof {

/// On a terminal: one line, redrawn, and erased at the end. In a log: a line every ten seconds.
class TerminalProgress final : public Progress {
public:
    TerminalProgress();
    ~TerminalProgress() override;

    void update(std::string_view activity, std::uint64_t done, std::uint64_t total) override;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace mpiprof

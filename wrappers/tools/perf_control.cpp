#include "wrappers/tools/perf_control.hpp"

#include <poll.h>

#include <algorithm>

namespace mpiprof {

PerfControl::PerfControl(OwnedDescriptor commands, OwnedDescriptor answers)
    : commands_{std::move(commands)}, answers_{std::move(answers)} {
    fcntl(commands_.get(), F_SETFL, O_NONBLOCK);
    fcntl(answers_.get(), F_SETFL, O_NONBLOCK);
}

void PerfControl::send(const std::string& command) {
    take_answers();
    const std::string line = command + '\n';
    if (write(commands_.get(), line.data(), line.size()) > 0) ++unanswered_;
}

bool PerfControl::await_answers(std::chrono::seconds patience) {
    const auto patience_ms = static_cast<int>(std::chrono::milliseconds{patience}.count());
    pollfd answer{.fd = answers_.get(), .events = POLLIN};
    while (unanswered_ > 0) {
        if (poll(&answer, 1, patience_ms) <= 0 || !take_answers()) return false;
    }
    return take_answers();
}

bool PerfControl::take_answers() {
    std::array<char, 256> text{};
    const ssize_t size = read(answers_.get(), text.data(), text.size());
    unanswered_ -= std::ranges::count(text, '\n');
    return size != 0;
}

}  // namespace mpiprof

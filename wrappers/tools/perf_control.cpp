#include <poll.h>

#include <algorithm>

#include "wrappers/message/words.hpp"
#include "wrappers/tools/perf.hpp"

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

std::vector<std::string> perf_switch_commands(std::string_view listing, bool paused) {
    constexpr std::size_t longest_command = 62;  // perf cuts longer ones
    if (!paused) return {"enable"};
    std::vector<std::string> one_by_one;
    std::vector<std::string> all_but_mappings{"disable"};  // with a moment's gap in their records
    for (const std::string_view name : split(listing, '\n')) {
        if (name.empty() || name.find(' ') != name.npos) continue;
        if (name.starts_with("dummy")) {
            all_but_mappings.push_back("enable " + std::string{name});
        } else {
            one_by_one.push_back("disable " + std::string{name});
        }
    }
    const auto fits = [](const std::string& command) { return command.size() <= longest_command; };
    return std::ranges::all_of(one_by_one, fits) ? one_by_one : all_but_mappings;
}

}  // namespace mpiprof

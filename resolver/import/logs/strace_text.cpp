// Reads what `strace -f -T` writes.
#include <algorithm>
#include <deque>
#include <map>

#include "resolver/import/kinds.hpp"
#include "resolver/import/recording.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t calls_before_a_crash = 8;

std::string_view after(std::string_view text, std::size_t position) {
    return text.substr(std::min(text.size(), position));
}

/// From the "<0.000123>" that ends a finished call.
std::int64_t duration_of(std::string_view call) {
    const std::size_t open = call.rfind('<');
    const std::size_t point = call.rfind('.');
    if (!call.ends_with('>') || open == std::string_view::npos || point == std::string_view::npos ||
        point < open)
        return 0;
    std::string fraction{call.substr(point + 1, call.size() - point - 2)};
    fraction.resize(9, '0');
    const auto seconds = parse_integer<std::uint32_t>(call.substr(open + 1, point - open - 1));
    return std::int64_t{seconds.value_or(0)} * 1'000'000'000 +
           parse_integer<std::uint32_t>(fraction).value_or(0);
}

bool is_crash(std::string_view signal) {
    return signal == "SIGSEGV" || signal == "SIGBUS" || signal == "SIGILL" || signal == "SIGFPE" ||
           signal == "SIGABRT";
}

class StraceReader {
public:
    /// A line is a thread's id, perhaps a time, and the event.
    void read(std::string_view line) {
        const std::string_view thread = line.substr(0, line.find(' '));
        const std::string_view event = after(line, line.find_first_not_of("0123456789 .:"));
        if (event.starts_with("--- ")) return note_signal(thread, event.substr(4, event.find(' ', 4) - 4));
        if (event.starts_with("+++ killed by "))
            return note_death(event.substr(14, event.find(' ', 14) - 14));

        // A call that another thread interrupts is written in two parts: it counts at the first, and is timed
        // at the second.
        const bool resumes = event.starts_with("<... ");
        const std::string_view start = after(event, resumes ? 5 : 0);
        const std::string_view name =
            start.substr(0, start.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_"));
        if (name.empty() || !after(start, name.size()).starts_with(resumes ? ' ' : '(')) return;
        SystemCall& tally = tallies_[name];
        tally.calls += resumes ? 0 : 1;
        tally.errors += after(event, event.rfind(" = ")).starts_with(" = -1 E") ? 1 : 0;
        tally.wall_ns += std::min(duration_of(event), INT64_MAX / 4096 - tally.wall_ns);

        std::deque<std::string_view>& recent = recent_[thread];
        recent.push_back(event);
        if (recent.size() > calls_before_a_crash) recent.pop_front();
    }

    void add_to(Rank& rank) {
        for (auto& [name, tally] : tallies_) {
            tally.name = name;
            add_tally(rank, system_call_tallies, tally);
        }
        add_tally(rank, trace_end_tallies, end_);
    }

private:
    /// The first arrival counts: handlers make calls of their own, and then raise the signal again.
    void note_signal(std::string_view thread, std::string_view signal) {
        if (is_crash(signal)) before_signal_.try_emplace(signal, recent_[thread]);
    }

    void note_death(std::string_view signal) {
        if (!end_.fatal_signal.empty() || !before_signal_.contains(signal)) return;
        end_.fatal_signal = signal;
        end_.last_calls.assign(before_signal_[signal].begin(), before_signal_[signal].end());
    }

    std::map<std::string_view, SystemCall> tallies_;
    std::map<std::string_view, std::deque<std::string_view>> recent_;
    std::map<std::string_view, std::deque<std::string_view>> before_signal_;
    TraceEnd end_;
};

/// Lines that it does not understand are passed over.
void read_strace_text(const ProfileSource& source, Recording& recording) {
    std::string_view text = as_text(source.bytes);
    StraceReader reader;
    for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
         text.remove_prefix(end + 1)) {
        reader.read(text.substr(0, end));
    }
    reader.add_to(recording.rank);
}

}  // namespace

constinit const FileFormat strace_format{.tool = "strace", .read = read_strace_text};

}  // namespace mpiprof

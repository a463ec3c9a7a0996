// Reads folded stacks, as py-spy and the flame graph tools write them. Each line is one stack, from its
// outermost frame inwards, and the number of its samples:
//
//     thread (4711): MainThread;<module> (/home/me/a.py:13);solve (/home/me/a.py:7) 1040
//     main;solve;daxpy_ 12
//
// The file of a run begins with "# 100 samples a second", which makes times of its counts.
#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "resolver/import/recording.hpp"
#include "resolver/import/run/script_lines.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::string_view blanks = " \t";

std::string_view without_outer_blanks(std::string_view text) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// The lines that are neither blank nor comments, whatever ends them.
class StackLines {
public:
    explicit StackLines(std::string_view text) : rest_{text} {
        constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
        if (rest_.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
        if (rest_.find('\n') == std::string_view::npos) line_end_ = '\r';
    }

    std::optional<std::string_view> next() {
        while (!rest_.empty()) {
            std::string_view line = rest_.substr(0, rest_.find(line_end_));
            is_unfinished_ = line.size() == rest_.size();
            rest_.remove_prefix(std::min(rest_.size(), line.size() + 1));
            ++number_;
            line = without_outer_blanks(line.substr(0, line.find_last_not_of('\r') + 1));
            if (!line.empty() && !line.starts_with('#')) return line;
        }
        return std::nullopt;
    }

    /// Whether the last one given has no end of line.
    bool is_unfinished() const { return is_unfinished_; }

    [[noreturn]] void fail(std::string_view reason) const {
        throw MalformedInput{fmt::format("line {} {}", number_, reason)};
    }

private:
    std::string_view rest_;
    char line_end_ = '\n';
    std::size_t number_ = 0;
    bool is_unfinished_ = false;
};

struct CountedStack {
    std::string_view frames;
    std::string_view count;
};

/// Nothing for a line that does not end in a number.
std::optional<CountedStack> split_off_count(std::string_view line) {
    const std::size_t start = line.find_last_of(blanks) + 1;
    const std::string_view count = line.substr(start);
    if (count.empty() || count.find_first_not_of("0123456789.") != std::string_view::npos)
        return std::nullopt;
    return CountedStack{without_outer_blanks(line.substr(0, start)), count};
}

bool is_fraction(std::string_view count) {
    return count.find_first_not_of(".0", count.find('.')) != std::string_view::npos;
}

struct FoldedFrame {
    std::string_view function;
    std::string_view file;
    std::uint32_t line = 0;
};

/// py-spy writes "solve (a.py:7)", or "solve (a.py)". Any other frame is only a name.
FoldedFrame parse_folded_frame(std::string_view text) {
    for (const std::string_view kind : {"_[k]", "_[i]", "_[j]", "_[w]"}) {  // colours for the flame graph
        if (text.ends_with(kind)) return {text.substr(0, text.size() - kind.size())};
    }
    std::size_t open = text.size();
    for (int depth = 0; text.ends_with(')') && open-- > 0;) {
        depth += text[open] == ')' ? 1 : text[open] == '(' ? -1 : 0;
        if (depth == 0) break;
    }
    if (open < 2 || open >= text.size() || text[open - 1] != ' ') return {text};

    const std::string_view function = text.substr(0, open - 1);
    const std::string_view place = text.substr(open + 1, text.size() - open - 2);
    const std::size_t colon = place.rfind(':');
    const auto line =
        colon != place.npos ? parse_integer<std::uint32_t>(place.substr(colon + 1)) : std::nullopt;
    if (line) return {function, place.substr(0, colon), *line};
    const bool is_file = place.starts_with('/') || place.starts_with('<') || place.ends_with(".py") ||
                         place.find(".so") != std::string_view::npos;
    return is_file ? FoldedFrame{function, place} : FoldedFrame{text};
}

/// What py-spy puts before the frames: `process 4711:"python a.py";` for each generation, and then
/// `thread (4711): MainThread;`.
struct StackOwner {
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;
    std::string_view name;
};

bool take_process(std::string_view& frames, StackOwner& owner) {
    constexpr std::string_view key = "process ";
    const std::size_t colon = frames.starts_with(key) ? frames.find(":\"") : frames.npos;
    const auto pid = colon != frames.npos
                         ? parse_integer<std::uint32_t>(frames.substr(key.size(), colon - key.size()))
                         : std::nullopt;
    if (!pid) return false;
    owner.pid = *pid;
    const std::size_t end = frames.find("\";", colon + 2);  // the command may hold semicolons
    frames.remove_prefix(end != frames.npos ? end + 2 : frames.size());
    return true;
}

void take_thread(std::string_view& frames, StackOwner& owner) {
    constexpr std::string_view key = "thread (";
    const std::string_view frame = frames.substr(0, frames.find(';'));
    const std::size_t close = frame.starts_with(key) ? frame.find(')') : frame.npos;
    if (close == frame.npos) return;
    // Before Python 3.11 it may know only Python's own number for the thread.
    const std::string_view number = frame.substr(key.size(), close - key.size());
    const bool is_pythons = number.starts_with("0x");
    const auto tid = parse_integer<std::uint64_t>(number.substr(is_pythons ? 2 : 0), is_pythons ? 16 : 10);
    if (!tid) return;
    owner.name = frame.substr(std::min(frame.size(), close + 3));
    owner.tid = is_pythons && owner.name == "MainThread" ? owner.pid : static_cast<std::uint32_t>(*tid);
    frames.remove_prefix(std::min(frames.size(), frame.size() + 1));
}

StackOwner take_owner(std::string_view& frames) {
    StackOwner owner;
    while (take_process(frames, owner)) {
    }
    take_thread(frames, owner);
    return owner;
}

/// The time that one sample stands for, where the first line tells it.
std::optional<Cost> period_ns_of(std::string_view text) {
    const std::size_t end = text.substr(0, 64).find(" samples a second");
    if (!text.starts_with("# ") || end == std::string_view::npos || end < 2) return std::nullopt;
    const auto rate = parse_integer<std::uint32_t>(text.substr(2, end - 2));
    if (!rate || *rate == 0) return std::nullopt;
    return std::max<Cost>(1'000'000'000 / Cost{*rate}, 1);
}

class FoldedReader {
public:
    FoldedReader(const ProfileSource& source, Recording& recording)
        : source_{source},
          recording_{recording},
          lines_{as_text(source.bytes)},
          period_ns_{period_ns_of(as_text(source.bytes))},
          metric_{intern_metric(recording.metrics, period_ns_ ? Metric{"active-time", "ns", true}
                                                              : Metric{"samples", "samples", true})},
          mpi_lines_{recording} {}

    void read() {
        recording_.shape = CostShape::stacks;
        try {
            read_lines();
        } catch (const MalformedInput&) {
            mpi_lines_.divide();
            throw;
        }
        mpi_lines_.divide();
    }

private:
    void read_lines() {
        while (const std::optional<std::string_view> line = lines_.next()) {
            const std::optional<CountedStack> counted = split_off_count(*line);
            if (!counted) lines_.fail("does not end in a number of samples");
            if (const Cost samples = samples_of(counted->count); samples != 0) add(counted->frames, samples);
        }
    }

    Cost samples_of(std::string_view count) const {
        const auto samples = parse_integer<Cost>(count.substr(0, count.find('.')));
        if (!samples || is_fraction(count))
            lines_.fail("has a count that is no whole number of at most 63 bits");
        if (*samples > INT64_MAX / period_ns_.value_or(1)) lines_.fail("has a time of more than 63 bits");
        return *samples;
    }

    void add(std::string_view frames, Cost samples) {
        const StackOwner owner = take_owner(frames);
        if (static_cast<std::size_t>(std::ranges::count(frames, ';')) >= max_stack_depth)
            lines_.fail(fmt::format("exceeds the limit of {} frames", max_stack_depth));
        StackId stack;
        for (const std::string_view frame : split(frames.empty() ? "[outside Python]" : frames, ';')) {
            LocationId& location = locations_[frame];
            if (!location) location = locate(parse_folded_frame(without_outer_blanks(frame)));
            stack = recording_.tables.stack(stack, location);
        }
        const StreamId stream = recording_.costs.stream(owner.pid, owner.tid);
        if (!owner.name.empty()) recording_.costs[stream].name = owner.name;
        const StackCost cost{stack, metric_, samples * period_ns_.value_or(1),
                             static_cast<std::uint64_t>(samples)};
        if (period_ns_ && owner.tid == owner.pid &&
            mpi_lines_.may_call_mpi(recording_.tables[stack].location)) {
            mpi_lines_.hold(stream, cost);
        } else {
            recording_.costs.add(stream, cost);
        }
    }

    LocationId locate(const FoldedFrame& frame) {
        if (frame.file.ends_with(".py")) recording_.job.tool = "py-spy";
        Interner& tables = recording_.tables;
        const ModuleId module = script_module(frame.file, source_.modified_ns, tables);
        // A run-time address means nothing from rank to rank.
        if (frame.function.starts_with("0x") || frame.function == "[unknown]")
            return tables.location({module});
        return tables.location(
            {module, {}, tables.label(frame.function, frame.line != 0 ? frame.file : "", frame.line)});
    }

    const ProfileSource& source_;
    Recording& recording_;
    StackLines lines_;
    std::optional<Cost> period_ns_;
    MetricId metric_;
    MpiLines mpi_lines_;
    std::unordered_map<std::string_view, LocationId> locations_;
};

/// Many a log has lines that end in a number, so one of them must also show that it is a stack.
bool is_folded_profile(Bytes start) {
    constexpr std::size_t telling_lines = 20;
    constexpr std::size_t frames_of_long_line = 50;
    if (as_text(start).find('\0') != std::string_view::npos) return false;
    if (period_ns_of(as_text(start))) return true;
    StackLines lines{as_text(start)};
    bool has_stack = false;
    for (std::size_t count = 0; count < telling_lines; ++count) {
        const std::optional<std::string_view> line = lines.next();
        if (!line) break;
        const std::optional<CountedStack> counted = split_off_count(*line);
        if (!counted) {  // `start` may end anywhere
            const auto frames = static_cast<std::size_t>(std::ranges::count(*line, ';'));
            return lines.is_unfinished() && (has_stack || frames >= frames_of_long_line);
        }
        has_stack = has_stack || counted->frames.find(';') != std::string_view::npos ||
                    counted->frames.starts_with("thread (") ||
                    !parse_folded_frame(counted->frames).file.empty();
    }
    return has_stack;
}

/// As difffolded.pl writes them. Its first count would become a part of each name.
bool has_two_counts(std::string_view text) {
    StackLines lines{text};
    bool has_line = false;
    for (; const std::optional<std::string_view> line = lines.next(); has_line = true) {
        const std::optional<CountedStack> last = split_off_count(*line);
        if (!last || !split_off_count(last->frames)) return false;
    }
    return has_line;
}

/// A line that was cut may end in any word, so it proves nothing.
bool has_fractions(std::string_view text) {
    StackLines lines{text};
    while (const std::optional<std::string_view> line = lines.next()) {
        const std::optional<CountedStack> counted = split_off_count(*line);
        if (counted && is_fraction(counted->count) && !lines.is_unfinished()) return true;
    }
    return false;
}

void read_folded_profile(const ProfileSource& source, Recording& recording) {
    if (has_two_counts(as_text(source.bytes))) {
        throw Error{{.what = "folded stacks with two counts on each line are a comparison, not a profile",
                     .remedy = "give the two files that were compared to mpiprof diff"}};
    }
    if (has_fractions(as_text(source.bytes))) {
        throw Error{{.what = "these folded stacks have counts that are not whole numbers",
                     .remedy = "scale them, as with awk '{ $NF = sprintf(\"%.0f\", $NF * 1000); print }'"}};
    }
    FoldedReader{source, recording}.read();
}

}  // namespace

constinit const FileFormat folded_format{.tool = "folded",
                                         .recognizes = is_folded_profile,
                                         .read = read_folded_profile,
                                         .holds_only_costs = true,
                                         .is_text = true};

}  // namespace mpiprof

#include "resolver/import/callgrind/callgrind_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "resolver/import/callgrind/callgrind_places.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

using LineKind = CallgrindLine::Kind;

/// Nearly every line is a place of its own, unless the file has many parts.
constexpr std::size_t usual_line_size = 10;
constexpr std::size_t most_expected_places = 1 << 20;

/// Calls `visit` for each line before the first name or cost.
void for_each_opening_line(Bytes start, auto visit) {
    CallgrindParser parser{as_text(start)};
    try {
        while (const CallgrindLine* const line = parser.next()) {
            if (line->kind != LineKind::header && line->kind != LineKind::other) return;
            visit(*line);
        }
    } catch (const MalformedInput&) {
        return;  // the header ends here, for whatever reason
    }
}

std::string unit_of_event(std::string_view event) {
    if (event == "Ir" || event == "Instructions") return "instructions";
    return event == "ns" ? "ns" : "events";
}

class CallgrindReader {
public:
    CallgrindReader(const ProfileSource& source, Recording& recording)
        : recording_{recording},
          parser_{as_text(source.bytes)},
          places_{source, recording.tables},
          pid_{source.pid},
          expected_places_{std::min(source.bytes.size() / usual_line_size, most_expected_places)} {
        recording.tables.expect_locations(expected_places_);
    }

    void read() {
        read_lines();
        if (awaits_totals_) throw MalformedInput{"it ends before its line of totals"};
        if (metrics_.empty()) throw MalformedInput{"it ends before its line of events"};
        if (!disagreement_.empty()) throw MalformedInput{disagreement_};
    }

private:
    void read_lines() {
        while (const CallgrindLine* const line = parser_.next()) {
            // A number that lost its last digits would be a wrong one.
            if (parser_.lacks_newline() && awaits_totals_ && line->kind != LineKind::header) break;
            switch (line->kind) {
                case LineKind::cost: add_self(*line); break;
                case LineKind::name: set_name(line->key, line->value); break;
                case LineKind::call: start_call(*line); break;
                case LineKind::call_cost: add_call(*line); break;
                case LineKind::header: set_header(line->key, line->value); break;
                case LineKind::jump:
                case LineKind::other: break;
            }
        }
    }

    void set_header(std::string_view key, std::string_view value) {
        if (key == "creator") {
            has_creator_ = true;
            if (value.starts_with("callgrind")) expect_last_line("totals");
        } else if (key == "desc") {
            if (!has_creator_ && value.starts_with("I1 cache")) expect_last_line("summary");  // cachegrind
        } else if (key == "pid") {
            pid_ = parse_integer<std::uint32_t>(value).value_or(0);
            thread_ = 0;
            stream_ = {};
        } else if (key == "thread") {
            thread_ = parse_integer<std::uint32_t>(value).value_or(0);
            stream_ = {};
        } else if (key == "cmd") {
            const std::vector<std::string_view> words = callgrind_words(value);
            recording_.job.command.assign(words.begin(), words.end());
            program_ = words.empty() ? "" : base_name(words.front());
        } else if (key == "events") {
            start_part(callgrind_words(value));
        } else if (!totals_key_.empty() && key == totals_key_) {
            check_totals(callgrind_words(value));
        }
    }

    /// Other tools than valgrind's write totals that are estimates, or write them first.
    void expect_last_line(std::string_view key) {
        totals_key_ = key;
        awaits_totals_ = true;
    }

    void start_part(const std::vector<std::string_view>& events) {
        if (events.empty()) parser_.fail("names no events");
        if (events.size() + recording_.metrics.size() > max_event_count) {
            parser_.fail(fmt::format("exceeds the limit of {} events", max_event_count));
        }
        metrics_.clear();
        for (const std::string_view event : events) {
            metrics_.push_back(intern_metric(recording_.metrics, {std::string{event}, unit_of_event(event)}));
        }
        // Old valgrinds name no creator, but all count instructions.
        is_valgrinds_ = !totals_key_.empty() || std::ranges::count(events, "Ir") != 0;
        if (!is_valgrinds_) places_.take_files_as_modules();
        sums_.assign(events.size(), 0);
        awaits_totals_ = !totals_key_.empty();
        places_.set_process(pid_);
    }

    void check_totals(const std::vector<std::string_view>& totals) {
        if (!std::exchange(awaits_totals_, false) || sums_.empty()) return;
        const std::string_view stated = totals.empty() ? "0" : totals.front();
        if (parse_integer<Cost>(stated) == sums_.front()) return;
        disagreement_ =
            fmt::format("its costs add up to {}, but its line of totals says {}", sums_.front(), stated);
    }

    [[gnu::flatten]] void set_name(std::string_view key, std::string_view name) {
        if (key == "fn") {
            here_.set_function(is_valgrinds_ ? without_call_context(name) : name);
            here_.file = here_.function_file;
        } else if (key == "fl") {
            here_.file = here_.function_file = name;
        } else if (key == "fi" || key == "fe") {
            here_.file = name;
        } else if (key == "ob") {
            here_.object = name;
        } else if (key == "cfn") {
            callee_.set_function(is_valgrinds_ ? without_call_context(name) : name);
        } else if (key == "cfi" || key == "cfl") {
            callee_.file = name;
        } else if (key == "cob") {
            callee_.object = name;
        }
    }

    StreamId stream_for(const CallgrindLine& line) {
        if (metrics_.empty()) parser_.fail("has costs before any line of events");
        if (line.costs.size() > metrics_.size()) parser_.fail("has more costs than there are events");
        if (!stream_) {
            stream_ = recording_.costs.stream(pid_, thread_);
            recording_.costs[stream_].name = program_;
            recording_.costs.expect_stacks(stream_, std::exchange(expected_places_, 0));
        }
        return stream_;
    }

    void add_self(const CallgrindLine& line) {
        stream_for(line);
        if (std::ranges::all_of(line.costs, [](Cost cost) { return cost == 0; })) return;
        charge(places_.locate(here_, line.position), line.costs);
    }

    void charge(LocationId place, std::span<const Cost> costs) {
        const StackId stack = recording_.tables.stack({}, place);
        for (std::size_t event = 0; event < costs.size(); ++event) {
            if (costs[event] == 0) continue;
            recording_.costs.add(stream_, StackCost{stack, metrics_[event], costs[event]});
            sums_[event] += costs[event];
        }
    }

    /// A callee's object and file hold for one call; without them it shares the caller's.
    void start_call(const CallgrindLine& line) {
        const auto calls = parse_integer<std::uint64_t>(line.value);
        if (!calls) parser_.fail("lacks the number of calls");
        calls_ = *calls;
        if (callee_.object.empty()) callee_.object = here_.object;
        if (callee_.file.empty()) callee_.file = here_.file;
        callee_.function_file = callee_.file;
        target_ = places_.locate_entry(callee_, line.position);
        callee_.object = callee_.file = {};
    }

    void add_call(const CallgrindLine& line) {
        const StreamId stream = stream_for(line);
        const LocationId site = places_.locate(here_, line.position);
        for (std::size_t event = 0; event < metrics_.size(); ++event) {
            const Cost inclusive = event < line.costs.size() ? line.costs[event] : 0;
            if (inclusive == 0 && event != 0) continue;
            recording_.costs.add(stream, ArcCost{site, target_, metrics_[event], inclusive, calls_});
        }
        recording_.shape = CostShape::arcs;
    }

    Recording& recording_;
    CallgrindParser parser_;
    CallgrindPlaces places_;

    std::uint32_t pid_;
    std::size_t expected_places_;  ///< for the first thread
    std::uint32_t thread_ = 0;
    std::string_view program_;
    StreamId stream_;
    std::vector<MetricId> metrics_;
    std::vector<Cost> sums_;  ///< of this part
    bool has_creator_ = false;
    bool is_valgrinds_ = true;
    std::string_view totals_key_;  ///< of the line that ends each part; empty where the writer is unknown
    bool awaits_totals_ = false;
    std::string disagreement_;

    CallgrindNames here_;
    CallgrindNames callee_;
    LocationId target_;
    std::uint64_t calls_ = 0;
};

bool is_callgrind_profile(Bytes start) {
    bool recognized = false;
    for_each_opening_line(start, [&](const CallgrindLine& line) {
        const bool is_header = line.kind == LineKind::header;
        recognized = recognized || line.text == "# callgrind format" ||
                     (is_header && line.key == "events" && !line.value.empty()) ||
                     (is_header && line.key == "creator" && line.value.starts_with("callgrind"));
    });
    return recognized;
}

void read_callgrind_profile(const ProfileSource& source, Recording& recording) {
    CallgrindReader{source, recording}.read();
}

}  // namespace

constinit const FileFormat callgrind_format{.tool = "callgrind",
                                            .recognizes = is_callgrind_profile,
                                            .read = read_callgrind_profile,
                                            .holds_only_costs = true,
                                            .is_text = true};

CallgrindOrigin callgrind_origin(Bytes start) {
    CallgrindOrigin origin;
    for_each_opening_line(start, [&](const CallgrindLine& line) {
        if (line.kind != LineKind::header) return;
        if (line.key == "pid") origin.pid = parse_integer<std::uint32_t>(line.value);
        if (line.key == "cmd") origin.command = line.value;
        if (line.key == "part") origin.part = line.value;
        if (line.key == "thread") origin.thread = line.value;
    });
    return origin;
}

}  // namespace mpiprof

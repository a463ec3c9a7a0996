#include "resolver/analysis/crashes/shown_stack.hpp"

#include <algorithm>
#include <utility>

#include "resolver/analysis/code_columns.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t longest_cycle = 16;

void add_frames(const Analysis& analysis, LocationId location, std::vector<StackLine>& lines) {
    const Symbols& symbols = analysis.symbols;
    const std::span<const Frame> frames = symbols.locations[location].frames;
    for (const Frame& frame : frames) {
        const Function& function = symbols.functions[frame.function];
        lines.push_back(
            {function.name, short_source(symbols, frame.file, frame.line),
             &frame == &frames.back() ? short_module(analysis.profile, function.module) : "(inlined)",
             trust_mark(symbols, frame.function)});
    }
}

/// The length of the cycle of frames that starts at `start` and comes at least three times; or 0.
std::size_t cycle_length(std::span<const LocationId> stack, std::size_t start) {
    for (std::size_t length = 1; length <= longest_cycle && start + 3 * length <= stack.size(); ++length) {
        if (std::ranges::equal(stack.subspan(start, 2 * length), stack.subspan(start + length, 2 * length)))
            return length;
    }
    return 0;
}

/// A recursion is shown once, with the number of its further frames.
std::vector<StackLine> stack_lines(const Analysis& analysis, const ShownStack& whole) {
    const std::span stack = whole.locations;
    std::uint64_t omitted = whole.omitted;
    std::vector<StackLine> lines;
    for (std::size_t next = 0; next < stack.size();) {
        const std::size_t cycle = cycle_length(stack, next);
        const auto shown = stack.subspan(next, std::max<std::size_t>(cycle, 1));
        for (const LocationId location : shown) add_frames(analysis, location, lines);
        next += shown.size();
        std::uint64_t skipped = 0;
        for (; cycle != 0 && next < stack.size() && std::ranges::count(shown, stack[next]) != 0; ++next)
            ++skipped;
        if (next >= whole.omitted_at) skipped += std::exchange(omitted, 0);
        if (skipped != 0) lines.push_back({"... " + count_of(skipped, "more frame")});
    }
    return lines;
}

}  // namespace

DataTable short_stack(const Analysis& analysis, const ShownStack& stack, std::size_t most_lines) {
    std::vector<StackLine> lines = stack_lines(analysis, stack);
    const auto main = std::ranges::find(lines, "main", &StackLine::function);
    if (main != lines.end()) {
        lines.erase(main + 1, lines.end());
    } else if (!stack.is_whole) {
        lines.push_back({"... the stack cannot be followed further"});
    }
    if (lines.size() > most_lines && !analysis.view.verbose) {
        const auto kept = static_cast<std::ptrdiff_t>(most_lines);
        const auto outer = lines.erase(lines.begin() + kept * 2 / 3, lines.end() - kept / 3);
        lines.insert(outer, {"... --verbose shows more"});
    }
    return stack_table(std::move(lines));
}

Json stack_json(const Analysis& analysis, std::span<const LocationId> stack) {
    Json frames = Json::array();
    for (const LocationId id : stack) {
        const ResolvedLocation& location = analysis.symbols.locations[id];
        for (const Frame& frame : location.frames) {
            Json& record = frames.emplace_back(code_record(analysis, frame));
            record["address"] = location.address ? Json(format_hex(value(*location.address))) : Json();
            record["inlined"] = &frame != &location.frames.back();
        }
    }
    return frames;
}

}  // namespace mpiprof

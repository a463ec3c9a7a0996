// Reads how the wall time of a rank's main thread passed, and keeps the stacks in which it was blocked.
#include <map>

#include "resolver/import/run/measured.hpp"
#include "resolver/import/run/watch_kinds.hpp"

namespace mpiprof {
namespace {

using FrameNumbers = std::map<StackId, std::uint32_t>;

/// Adds those of the stack's frames that are new.
std::uint32_t add_blocked_frames(StackId stack, FrameNumbers& numbers, Recording& recording) {
    std::vector<StackId> unknown;
    for (; stack && !numbers.contains(stack); stack = recording.tables[stack].caller)
        unknown.push_back(stack);
    std::uint32_t number = stack ? numbers[stack] : 0;
    for (; !unknown.empty(); unknown.pop_back()) {
        add_tally(recording.rank, blocked_frame_tallies, {recording.tables[unknown.back()].location, number});
        number = static_cast<std::uint32_t>(numbers.size() + 1);
        numbers[unknown.back()] = number;
    }
    return number;
}

}  // namespace

void read_watch(const MeasuredSource& source, Recording& recording) {
    if (!has_watch_lines(source.record)) return;
    const std::optional<WatchRecord> watch = parse_watch_lines(source.record);
    if (!watch) throw MalformedInput{"the division of its wall time cannot be read"};
    add_tally(recording.rank, watch_tallies, *watch);
    FrameNumbers numbers;
    for (const BlockedCost& cost : recording.blocked) {
        const std::uint32_t frame = add_blocked_frames(cost.stack, numbers, recording);
        add_tally(recording.rank, blocked_time_tallies, {cost.state, frame, cost.ns, cost.samples});
    }
}

}  // namespace mpiprof

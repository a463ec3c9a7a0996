#include "resolver/import/run/state_snapshots.hpp"

#include <algorithm>

#include "resolver/import/run/call_paths_lines.hpp"
#include "resolver/model/tallies.hpp"

namespace mpiprof {
namespace {

/// Its details are the RankState, and its locations are where the communicators were made.
constexpr std::string_view state_snapshot = "state";

/// One for each of that state's threads, in their order.
constexpr std::string_view thread_snapshot = "state-of-thread";

std::optional<RankState> parse_state_or_throw(const Record& record) {
    try {
        return parse_rank_state(record);
    } catch (const Error& error) {
        throw MalformedInput{error.problem().what};
    }
}

}  // namespace

void add_state(Rank& rank, RankState state, const std::function<LocationId(CodePlace)>& locate) {
    for (ThreadSnapshot& thread : state.threads) {
        Snapshot snapshot{std::string{thread_snapshot}};
        for (const CodePlace place : std::exchange(thread.stack, {})) snapshot.stack.push_back(locate(place));
        rank.snapshots.push_back(std::move(snapshot));
    }
    Snapshot whole{.kind = std::string{state_snapshot}, .details = to_tally(state)};
    for (const CommunicatorState& communicator : state.communicators) {
        if (!communicator.made_by.empty()) whole.stack.push_back(locate(communicator.made_at));
    }
    rank.snapshots.push_back(std::move(whole));
}

void read_state(const MeasuredSource& source, Recording& recording) {
    std::optional<RankState> state = parse_state_or_throw(source.record);
    if (!state) return;
    CodePlaces places{source, recording.tables};
    add_state(recording.rank, std::move(*state), [&](CodePlace place) {
        return places.locate(place == marks::lost_callers ? marks::unknown_code : place);
    });
}

std::optional<LocatedState> state_of(const Rank& rank) {
    const auto whole = std::ranges::find(rank.snapshots, state_snapshot, &Snapshot::kind);
    if (whole == rank.snapshots.end()) return std::nullopt;
    LocatedState state{from_tally<RankState>(whole->details), {}, whole->stack};
    for (const Snapshot& snapshot : rank.snapshots) {
        if (snapshot.kind == thread_snapshot) state.stacks.emplace_back(snapshot.stack);
    }
    if (state.threads.empty() || state.threads.size() != state.stacks.size()) return std::nullopt;
    return state;
}

}  // namespace mpiprof

// The states of a job's ranks, with a form feed between them, through the proof of a deadlock.
#include "resolver/analysis/hangs/hangs.hpp"
#include "tests/fuzz/fuzz_target.hpp"
#include "wrappers/message/words.hpp"

void mpiprof::fuzz(Bytes input) {
    Table<Rank> ranks;
    for (const std::string_view text : split(as_text(input), '\f')) {
        Rank& rank = ranks[ranks.add({.number = static_cast<RankNumber>(ranks.size())})];
        if (const std::optional<RankState> state = parse_rank_state(parse_record(text)))
            add_state(rank, *state, [](CodePlace) { return LocationId{}; });
    }
    const Standstill standstill = find_standstill(ranks);
    if (!standstill.stuck.empty()) describe_stuck_ranks(standstill);
}

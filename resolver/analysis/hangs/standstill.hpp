// Who waits for whom in a job that still runs, or that was stopped; and whether that proves a deadlock.
// This needs no names, so the launcher can afford it while the job runs.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "resolver/import/run/state_snapshots.hpp"
#include "resolver/model/profile.hpp"

namespace mpiprof {

/// A call may need so long although nothing is missing, such as a small send whose receive is not yet posted.
inline constexpr std::int64_t settling_ns = 1'000'000'000;

/// In rising order. All ranks in one collective share one list, so that memory does not grow as ranks
/// squared.
using RankList = std::shared_ptr<const std::vector<RankNumber>>;

/// Why a rank that waits in MPI may yet go on, whatever the ranks do that it waits for.
enum class Doubt {
    none,
    unknown_operation,
    polls,         ///< its loop may give up
    free_thread,   ///< which may still send or receive
    under_way,     ///< the other side is there, or may be
    uses_file,     ///< MPI may let it read or write without the others
    other_moment,  ///< its state was taken too long before or after the others
    is_stopped,
};

struct RankWait {
    const Rank* rank = nullptr;
    std::optional<LocatedState> state;
    bool has_left = false;  ///< it has ended by itself, or finalized MPI

    /// What its threads wait for: for each thread, for each operation, the ranks that could end it. Null
    /// where the operation has probably ended, or nothing is known.
    std::vector<std::vector<RankList>> awaited;

    Doubt doubt = Doubt::none;
    bool is_stuck = false;  ///< proven never to return from its call

    /// For how long its threads have been in MPI with no call returning; 0 if none of them is in MPI.
    std::int64_t waited_ns() const;

    /// For how long it has made no progress; 0 where that is not known.
    std::int64_t idle_ns() const;

    /// All of `awaited` that are not null.
    std::vector<RankList> awaited_lists() const;

    /// Whether it has waited for a while, and for ranks that are known.
    bool waits_for_ranks() const;
};

struct Standstill {
    std::vector<RankWait> ranks;  ///< beside Profile::ranks

    std::vector<RankNumber> deadlock;  ///< each waits for the next, and the last for the first
    std::vector<RankNumber> stuck;     ///< those, and all others that are proven never to go on
    std::vector<RankNumber> waiting;   ///< see RankWait::waits_for_ranks
    std::vector<RankNumber> awaited;   ///< by those, and not waiting for any rank themselves

    /// For how long no rank has made progress. Nothing where that is not known of all.
    std::optional<std::int64_t> idle_ns;

    /// Null for a rank that the job lacks.
    const RankWait* find(RankNumber number) const;
};

/// Whether states that were taken at different moments may prove something together.
enum class Moments { must_overlap, are_ignored };

/// The result points into `ranks`. Ignoring the moments gives only a reason to ask for new states.
Standstill find_standstill(const Table<Rank>& ranks, Moments moments = Moments::must_overlap);

}  // namespace mpiprof

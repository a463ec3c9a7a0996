// Consecutive ranks with tables of their own. However a job's ranks are cut into parts, appending the parts
// in order gives the same profile, id for id. That is why neither threads nor processes show in a report.
#pragma once

#include <functional>

#include "resolver/import/loads/libraries.hpp"
#include "resolver/import/recording.hpp"

namespace mpiprof {

struct RankMetrics {
    Table<Metric> all;
    Table<Metric, bool> have_cost;
    std::map<MetricId, EventCode> event_codes;
};

/// All of a Recording but its tables, libraries and costs.
struct RankFacts {
    Rank rank;
    RankMetrics metrics;
    Cost volume = 0;
    CostShape shape = CostShape::flat;
    JobDescription job;
    std::vector<Problem> warnings;
    std::optional<Problem> failure;
    RunFingerprint fingerprint;
};

struct ProfilePart {
    Interner tables;
    LibraryMerger libraries;
    Table<Rank, RankFacts> ranks;
    CostStore costs;  ///< each rank's with its own metric ids

    /// Appends a rank whose tables were absorbed as `ids`.
    RankId add_rank(RankFacts facts, const IdTranslation& ids);

    /// Safe from several threads, also beside add_rank.
    void add_costs(RankId rank, RankCosts foreign, const IdTranslation& ids);
};

/// Calls `read` for each index below `count`, on up to `jobs` threads. Each holds one rank at a time.
ProfilePart merge_recordings(std::size_t count, unsigned jobs,
                             const std::function<Recording(std::size_t)>& read);

/// With `name_ranks_in_warnings`, a warning starts with the ranks and hosts that had it.
Profile finish_profile(ProfilePart all_ranks, bool name_ranks_in_warnings);

}  // namespace mpiprof

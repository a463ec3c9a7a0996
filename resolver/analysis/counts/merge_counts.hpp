// From the ranks' raw counts to figures: scaling, ratios, the spread over ranks and the median of
// repetitions.
#pragma once

#include <span>

#include "resolver/model/counts.hpp"
#include "wrappers/rundir/count_record.hpp"

namespace mpiprof {

/// A record for each rank, in their order; an empty one where a rank has none.
using RepetitionCounts = std::vector<CountRecord>;

Counts merge_counts(std::vector<CountedRank> ranks, std::span<const RepetitionCounts> repetitions);

}  // namespace mpiprof

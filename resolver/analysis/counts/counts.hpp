// The counts of a run, merged over its ranks and repetitions.
#pragma once

#include "resolver/analysis/analysis.hpp"
#include "resolver/analysis/counts/read_counts.hpp"

namespace mpiprof {

inline std::optional<Counts> count_events(const Measurements& measured, const RankSelection& ranks,
                                          std::vector<Problem>& warnings) {
    ToolResults results;
    add_counts(results, measured.profile, ranks);
    warnings.insert(warnings.end(), results.warnings.begin(), results.warnings.end());
    return results.counts;
}

}  // namespace mpiprof

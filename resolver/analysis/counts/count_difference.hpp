// What changed between two runs of --tool=stat.
#pragma once

#include "resolver/analysis/costs/difference.hpp"
#include "resolver/analysis/counts/counts.hpp"

namespace mpiprof {

/// The total and the regions are of `event`, or else of the first that both runs counted after the wall time.
/// Throws an Error where one of them lacks it.
Difference compare_counts(const Counts& before, const Counts& after, const std::optional<std::string>& event);

}  // namespace mpiprof

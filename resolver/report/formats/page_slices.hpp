// The run over time as the page's scripts read it: the timeline, and the slices that a window adds up.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "resolver/report/timeline.hpp"

namespace mpiprof {

/// As page/numbers.js calls it.
const char* page_name_of(Unit unit);

Json page_timeline(const Timeline& timeline);

/// The whole cost in each slice, of which the shares are shown.
SliceValues whole_by_slice(std::span<const Section> sliced);

struct PageSlices {
    std::vector<std::size_t> rows;

    /// By the column's key: {step, rows}. A row is a list of costs in multiples of `step`; -N skips N slices.
    std::map<std::string, Json> columns;
};

/// Keeps the most expensive of `rows`, until they have `most_values`; or all, where no column has slices.
PageSlices page_slices(const DataTable& table, const std::vector<std::size_t>& rows, std::size_t most_values);

}  // namespace mpiprof

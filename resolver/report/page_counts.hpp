// The counts of a run as tables for the page: the whole job, each rank, and the marked regions.
#pragma once

#include "resolver/report/json.hpp"
#include "resolver/report/report.hpp"

namespace mpiprof {

/// Null where nothing was counted. page/counts.js describes the fields.
Json page_counts(const Report& report);

}  // namespace mpiprof

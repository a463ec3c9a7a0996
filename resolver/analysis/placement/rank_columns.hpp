// The columns about memory and cores in the table of ranks.
#pragma once

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

/// `ranks` has a row for each of Summary::ranks.
void add_resource_columns(DataTable& ranks, const Analysis& analysis);

}  // namespace mpiprof

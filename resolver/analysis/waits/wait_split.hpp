// For the page: each call site's waiting against its transfer, with the cause of the waiting.
#pragma once

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

/// It is hidden unless the reader explores.
DataTable wait_split_table(const Analysis& analysis);

}  // namespace mpiprof

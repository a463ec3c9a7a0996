// Joins the ranks' recordings into one profile while other ranks are still being read.
#pragma once

#include <functional>

#include "resolver/import/recording.hpp"

namespace mpiprof {

/// Calls `read` for each index below `count`, on up to `jobs` threads, and merges the results in the order
/// of their indexes. So the profile is the same for any number of threads, and each holds one rank at a time.
/// With `name_ranks_in_warnings`, a warning starts with the ranks and hosts that had it.
Profile merge_recordings(std::size_t count, unsigned jobs, bool name_ranks_in_warnings,
                         const std::function<Recording(std::size_t)>& read);

}  // namespace mpiprof

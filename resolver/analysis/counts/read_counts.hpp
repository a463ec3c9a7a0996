// Reads the counts of a run and of its repetitions.
#pragma once

#include "resolver/model/profile.hpp"
#include "resolver/model/tool_results.hpp"

namespace mpiprof {

/// For a run under --tool=stat. Under another tool, a run with --repeat gets the times of its ranks.
void add_counts(ToolResults& results, const Profile& profile, const RankSelection& ranks);

}  // namespace mpiprof

// Reads and merges the output of the tools that make no profile.
#pragma once

#include "resolver/model/profile.hpp"
#include "resolver/model/tool_results.hpp"

namespace mpiprof {

/// Of the selected ranks of the profile's run directory; nothing for other inputs.
ToolResults read_logs(const Profile& profile, const RankSelection& ranks);

}  // namespace mpiprof

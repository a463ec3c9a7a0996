// Under --tool=auto, ranks whose hosts differ must still agree, since two tools' costs do not add up.
// They vote with empty files in RUN/votes: one for each host that can use the best tool, or a veto.
#pragma once

#include <filesystem>

#include "wrappers/rundir/rank_identity.hpp"

namespace mpiprof {

/// Speaks for the host, if this is its first rank.
void vote_for_best_tool(const std::filesystem::path& run, const RankIdentity& identity);

void veto_best_tool(const std::filesystem::path& run);

/// Waits a few seconds at most for the other hosts. Those that do not share the folder never answer.
bool is_best_tool_vetoed(const std::filesystem::path& run, const RankIdentity& identity);

}  // namespace mpiprof

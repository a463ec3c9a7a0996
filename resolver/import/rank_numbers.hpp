// Reads rank numbers out of file names, where that is clear.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/message/ranges.hpp"

namespace mpiprof {

/// The number behind the last "rank" or "slurmid" in a path, as in "cpu.prof.rank-3" or "rank_3/perf.data".
std::optional<RankNumber> marked_rank(std::string_view path);

struct NamedProcess {
    std::string path;
    std::optional<std::uint32_t> pid;  ///< where the file records it
};

/// One number for each path, where all paths have one shape and one of their numbers can only be the rank.
std::optional<std::vector<RankNumber>> ranks_by_position(const std::vector<NamedProcess>& processes);

/// The same for all paths that differ only in their numbers.
std::string path_pattern(std::string_view path);

/// Orders "perf.9" before "perf.10".
bool precedes_naturally(std::string_view one, std::string_view other);

}  // namespace mpiprof

// Which rank a process is, as its launcher's variables tell.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/ranges.hpp"
#include "wrappers/plan/environment.hpp"

namespace mpiprof {

struct RankIdentity {
    RankNumber rank = 0;
    std::optional<RankNumber> size;
    std::optional<RankNumber> local_rank;  ///< among the ranks of this host
    std::optional<RankNumber> local_size;
    std::string variable;                 ///< the one that gave the rank; empty where none did
    std::vector<std::string> interfaces;  ///< see RankStart
};

/// Rank 0 of an unknown number where no launcher has left its variables.
RankIdentity identify_rank(const Environment& environment);

}  // namespace mpiprof

// Finds out what the user's inputs are: run directories, and profilers' own files grouped into ranks.
#pragma once

#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/message/ranges.hpp"

namespace mpiprof {

/// Mostly one file; several where callgrind dumped parts or threads, or names carry one rank's number.
struct RankFiles {
    RankNumber number = 0;
    std::vector<std::string> paths;
};

struct Inputs {
    std::vector<std::string> runs;
    std::vector<RankFiles> ranks;  ///< by rising number
    std::vector<Problem> warnings;
};

/// A folder gives the profiles or runs in it, or else those in its sub-folders.
/// Throws an Error for an input that is missing or foreign. Empty files pass: a rank may have been killed.
Inputs find_inputs(const std::vector<std::string>& names);

}  // namespace mpiprof

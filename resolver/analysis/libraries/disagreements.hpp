// Finds the libraries of which ranks loaded different builds.
#pragma once

#include <vector>

#include "resolver/analysis/libraries/verdicts.hpp"

namespace mpiprof {

/// Appends a verdict for each, those that the user's own settings chose first.
void judge_disagreements(const LibraryCensus& census, std::vector<LibraryVerdict>& verdicts);

}  // namespace mpiprof

// Finds forced libraries that were loaded in vain, because an earlier object answers for their functions.
#pragma once

#include "resolver/analysis/libraries/verdicts.hpp"

namespace mpiprof {

/// Opens files only where something was forced. Those that are gone or changed take no part.
void judge_shadowing(const LibraryCensus& census, std::vector<LibraryVerdict>& verdicts);

}  // namespace mpiprof

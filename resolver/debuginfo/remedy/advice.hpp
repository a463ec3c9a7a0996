// Tells the user why a module has no names, and what would give them.
#pragma once

#include <string>
#include <vector>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/debuginfo/remedy/distribution.hpp"

namespace mpiprof {

/// The refusals that the user would not expect: a file that changed, a rebuild, a missing dwz file.
std::vector<Problem> refusal_warnings(const Module& module, const ModuleFiles& files);

/// As FileFinder::remedy.
/// Without a distribution it names no package.
std::string naming_remedy(const Module& module, const ModuleFiles& files, Distribution* distribution);

}  // namespace mpiprof

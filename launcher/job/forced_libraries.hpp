// Turns --lib and --lib-dir into the sonames and builds that every rank must load.
#pragma once

#include <string>
#include <vector>

#include "wrappers/rundir/loader_plan.hpp"

namespace mpiprof {

/// The paths are absolute. A file beats a folder, and an earlier folder a later one.
/// Throws an Error for what cannot be forced.
std::vector<ForcedLibrary> find_forced_libraries(const std::vector<std::string>& files,
                                                 const std::vector<std::string>& folders);

}  // namespace mpiprof

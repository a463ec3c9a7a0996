// Paths as the user meant them, in a form that means the same on every host.
#pragma once

#include <string>

#include "wrappers/rundir/environment.hpp"

namespace mpiprof {

/// `path` made absolute, with a leading ~ or ~user expanded, and without a final slash.
std::string expand_path(const std::string& path, const Environment& shell);

}  // namespace mpiprof

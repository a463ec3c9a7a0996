// Carries the launching shell's LD_LIBRARY_PATH and LD_PRELOAD, and --env, into a rank's environment.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "wrappers/rundir/environment.hpp"
#include "wrappers/rundir/loader_plan.hpp"
#include "wrappers/rundir/loader_record.hpp"

namespace mpiprof {

/// Split as the loader splits them. An empty folder stays: it means the working directory.
std::vector<std::string> split_library_path(std::string_view value);
std::vector<std::string> split_preload(std::string_view value);

/// Changes `environment`, and returns what it was before and what the user asked for.
LoaderRecord forward_variables(const LoaderPlan& plan, Environment& environment);

}  // namespace mpiprof

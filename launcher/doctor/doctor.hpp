// Examines this host, or every host of a launcher's line, for what would keep a job from being profiled.
#pragma once

#include <span>

#include "launcher/cli/options.hpp"
#include "launcher/doctor/checkup.hpp"

namespace mpiprof {

/// The profilers that are tried.
std::vector<std::string> examined_tools();

/// `arguments` are the command's: `options`, then a launcher's line, whose program may be left out.
Checkup examine(std::span<const OptionGroup> groups, Arguments arguments, const Options& options);

}  // namespace mpiprof

// The options of the commands that start a program.
#pragma once

#include "launcher/cli/options.hpp"
#include "wrappers/rundir/plan.hpp"

namespace mpiprof {

/// --tool and what tunes it.
OptionGroup tool_options();

/// --output, --repeat, --remote-prefix, --dry-run, --no-report, --quiet and --verbose.
OptionGroup running_options();

Option remote_prefix_option();

/// Throws a usage Error for a wrong value.
ToolPlan tool_plan(const Options& options);
std::optional<std::string> remote_prefix(const Options& options);

}  // namespace mpiprof

// Chooses the tool that a plan asks for, and checks the plan against it. Each tool has a file in this folder,
// and a row in wrappers/rundir/tool_table.hpp.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/plan.hpp"
#include "wrappers/rundir/tool_table.hpp"
#include "wrappers/tools/recording.hpp"

namespace mpiprof {

/// What --tool accepts, "auto" first.
std::vector<std::string> tool_names();

/// Throws a usage Error for an unknown tool, and for options that the tool cannot honour.
/// The functions below expect a plan that has passed.
void validate_tool_plan(const ToolPlan& plan);

/// Why the tool cannot run on this host, with the remedy; nothing where it is installed.
std::optional<Problem> find_missing_tool(const ToolPlan& plan);

/// What to tell the user before the run; mostly empty.
std::string tool_notice(const ToolPlan& plan);

/// Roughly what one busy thread writes in a minute.
std::uint64_t expected_bytes_per_minute(const ToolPlan& plan);

/// How long a rank may go on, to finish its profile, after the launcher has killed it.
inline constexpr int grace_seconds = 10;

/// The tool that the plan names. `auto` means sample, or perf where an option is only for perf. A rank also
/// takes perf for a static program. Throws a usage Error for an unknown name.
const Tool& planned_tool(const ToolPlan& plan);

}  // namespace mpiprof

// What the launcher needs to know about the tools. tool_table.hpp has the side of the nodes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/plan.hpp"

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

}  // namespace mpiprof

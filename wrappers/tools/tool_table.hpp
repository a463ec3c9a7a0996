// The tools. A new one is a file that defines its Tool, a line here, and its place in tool_table.cpp.
#pragma once

#include <span>

#include "wrappers/tools/recording.hpp"

namespace mpiprof {

extern const Tool perf_tool;
extern const Tool pprof_tool;
extern const Tool callgrind_tool;
extern const Tool cachegrind_tool;
extern const Tool memcheck_tool;
extern const Tool massif_tool;
extern const Tool stat_tool;
extern const Tool strace_tool;
extern const Tool none_tool;

std::span<const Tool* const> all_tools();

/// The tool that the plan names; for `auto`, those that can honour its options, best first.
/// Throws a usage Error for an unknown name.
std::vector<const Tool*> candidate_tools(const ToolPlan& plan);

}  // namespace mpiprof

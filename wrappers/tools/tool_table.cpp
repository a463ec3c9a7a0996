#include "wrappers/tools/tool_table.hpp"

#include <array>

#include "wrappers/message/words.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

constexpr std::array tool_table{&perf_tool,   &pprof_tool, &callgrind_tool, &cachegrind_tool, &memcheck_tool,
                                &massif_tool, &stat_tool,  &strace_tool,    &none_tool};

bool accepts(const Tool& tool, const ToolPlan& plan) {
    try {
        tool.validate(plan);
        return true;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

std::span<const Tool* const> all_tools() {
    return tool_table;
}

std::vector<const Tool*> candidate_tools(const ToolPlan& plan) {
    if (plan.name == "auto") {
        if (accepts(pprof_tool, plan)) return {&perf_tool, &pprof_tool};
        return {&perf_tool};
    }
    for (const Tool* tool : tool_table) {
        if (tool->name == plan.name) return {tool};
    }
    throw usage_error("there is no tool called " + shell_quote(plan.name),
                      "--tool takes one of: " + join(tool_names(), ", "));
}

}  // namespace mpiprof

#include "wrappers/tools/tool.hpp"

#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr auto all_tools = tool_column(&ToolRow::tool);

/// "perf, pprof or stat"
std::string name_tools_that_pause() {
    std::vector<std::string> names;
    for (const Tool* tool : all_tools) {
        if (tool->pauses) names.emplace_back(tool->name);
    }
    const std::string last = names.back();
    names.pop_back();
    return join(names, ", ") + " or " + last;
}

}  // namespace

const Tool& planned_tool(const ToolPlan& plan) {
    if (plan.name == "auto") {
        const bool needs_perf = !plan.events.empty() || plan.call_graph || plan.stack_size;
        return needs_perf ? perf_tool : sample_tool;
    }
    for (const Tool* tool : all_tools) {
        if (tool->name == plan.name) return *tool;
    }
    throw usage_error("there is no tool called " + shell_quote(plan.name),
                      "--tool takes one of: " + join(tool_names(), ", "));
}

std::vector<std::string> tool_names() {
    std::vector<std::string> names{"auto"};
    for (const ToolInfo& tool : tool_infos) names.emplace_back(tool.name);
    return names;
}

void validate_tool_plan(const ToolPlan& plan) {
    const Tool& tool = planned_tool(plan);
    if (plan.name == "auto" && !plan.arguments.empty()) {
        throw usage_error("--tool-arg needs --tool", "name the tool, as in --tool=perf");
    }
    if (plan.start_paused && !plan.obeys_pauses) {
        throw usage_error("with --no-pause, nothing could end the pause of --start-paused",
                          "give one of them");
    }
    if (plan.start_paused && !tool.pauses) {
        throw usage_error("--tool=" + plan.name + " cannot pause",
                          "leave out --start-paused, or use " + name_tools_that_pause());
    }
    tool.validate(plan);
}

std::optional<Problem> find_missing_tool(const ToolPlan& plan) {
    return planned_tool(plan).find_missing();
}

std::string tool_notice(const ToolPlan& plan) {
    return std::string{planned_tool(plan).notice};
}

std::uint64_t expected_bytes_per_minute(const ToolPlan& plan) {
    return planned_tool(plan).bytes_per_minute(plan);
}

}  // namespace mpiprof

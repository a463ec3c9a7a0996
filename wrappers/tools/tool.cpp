#include "wrappers/tools/tool.hpp"

#include "wrappers/tools/tool_table.hpp"

namespace mpiprof {

std::vector<std::string> tool_names() {
    std::vector<std::string> names{"auto"};
    for (const Tool* tool : all_tools()) names.emplace_back(tool->name);
    return names;
}

void validate_tool_plan(const ToolPlan& plan) {
    const Tool& tool = *candidate_tools(plan).front();
    if (plan.name == "auto" && !plan.arguments.empty()) {
        throw usage_error("--tool-arg needs to know its tool", "name it, as in --tool=perf");
    }
    if (plan.max_size == 0) {
        throw usage_error("--max-size=0 leaves no room for a profile", "to record none, use --tool=none");
    }
    if (plan.start_paused && !plan.obeys_pauses) {
        throw usage_error("with --no-pause, nothing could end the pause of --start-paused",
                          "give one of them");
    }
    if (plan.start_paused && !tool.pauses) {
        throw usage_error("--tool=" + plan.name + " cannot pause",
                          "leave out --start-paused, or use perf, pprof, callgrind or stat");
    }
    tool.validate(plan);
}

std::optional<Problem> find_missing_tool(const ToolPlan& plan) {
    std::vector<Problem> missing;
    for (const Tool* tool : candidate_tools(plan)) {
        const std::optional<Problem> problem = tool->find_missing();
        if (!problem) return std::nullopt;
        missing.push_back(*problem);
    }
    if (missing.size() == 1) return missing.front();
    return Problem{.what = missing[0].what + ", and " + missing[1].what,
                   .remedy = missing[0].remedy + "\nor " + missing[1].remedy};
}

std::string tool_notice(const ToolPlan& plan) {
    return std::string{candidate_tools(plan).front()->notice};
}

std::uint64_t expected_bytes_per_minute(const ToolPlan& plan) {
    return candidate_tools(plan).front()->bytes_per_minute(plan);
}

}  // namespace mpiprof

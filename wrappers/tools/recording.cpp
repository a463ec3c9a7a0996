#include "wrappers/tools/recording.hpp"

namespace mpiprof {

void refuse_sampling_options(const ToolPlan& plan) {
    const auto refuse = [&](bool given, const std::string& option) {
        if (!given) return;
        throw usage_error(option + " does not apply to --tool=" + plan.name,
                          "leave it out, or use --tool=perf");
    };
    refuse(plan.frequency.has_value(), "--frequency");
    refuse(plan.call_graph.has_value(), "--call-graph");
    refuse(plan.stack_size.has_value(), "--stack-size");
    if (plan.events.empty()) return;
    throw usage_error("--event does not apply to --tool=" + plan.name,
                      "leave it out, or use --tool=perf to sample events, or --tool=stat to count them");
}

void refuse_tool_arguments(const ToolPlan& plan, std::initializer_list<std::string_view> options) {
    for (const std::string& argument : plan.arguments) {
        for (const std::string_view option : options) {
            if (argument.substr(0, argument.find('=')) != option) continue;
            throw usage_error("--tool-arg=" + argument + " would take the recording out of mpiprof's hands",
                              "leave it out; -o DIR chooses where the files go");
        }
    }
}

Problem unwritten_profile(std::string reason) {
    return {.what = "the profile is incomplete, since it could not be written; the program ran on",
            .cause = std::move(reason),
            .remedy = "choose a folder with more room with -o DIR, or profile fewer ranks with --ranks"};
}

}  // namespace mpiprof

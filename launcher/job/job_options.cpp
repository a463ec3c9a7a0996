#include "launcher/job/job_options.hpp"

#include <filesystem>

#include "wrappers/counters/generic_events.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

std::vector<std::string> call_graph_names() {
    return {"dwarf", "fp", "none"};
}

std::optional<CallGraph> call_graph(const Options& options) {
    const auto kind = options.choice("call-graph", call_graph_names());
    if (!kind) return std::nullopt;
    if (kind == "dwarf") return CallGraph::dwarf;
    return kind == "fp" ? CallGraph::frame_pointers : CallGraph::none;
}

std::optional<std::uint32_t> stack_size(const Options& options) {
    constexpr std::uint64_t kernel_limit = 65528;
    const auto size = options.size("stack-size");
    if (!size) return std::nullopt;
    if (*size > 64 * 1024) {
        throw usage_error("--stack-size cannot be '" + options.value("stack-size").value_or("") + "'",
                          "the kernel copies at most 64K of a stack");
    }
    return static_cast<std::uint32_t>(std::min(*size, kernel_limit));
}

}  // namespace

OptionGroup tool_options() {
    return {"Measuring",
            {{"tool", "NAME", join(tool_names(), ", ") + "; auto is perf where it is allowed, else pprof", 0,
              false, tool_names()},
             {"tool-arg", "ARG", "pass this to the tool", 0, true},
             {"ranks", "LIST", "profile only these, as in 0,4-7; loads are still recorded on all"},
             {"frequency", "HZ", "samples a second"},
             {"call-graph", "KIND", "how perf takes stacks: dwarf (the default), fp or none", 0, false,
              call_graph_names()},
             {"stack-size", "BYTES", "how much of the stack a dwarf sample copies, up to 64K"},
             {"event", "LIST", "what perf samples or stat counts; `mpiprof events` lists the names", 'e',
              true, generic_event_names()},
             {"start-paused", "", "measure nothing until MPI_Pcontrol(1) or mpiprof_resume()"},
             {"no-pause", "", "measure everything, whatever MPI_Pcontrol and mpiprof_pause() ask"},
             {"max-size", "SIZE", "end a rank's recording, but not its program, at this size; default 1G"},
             {"no-mpi-timing", "", "do not time MPI calls"}}};
}

OptionGroup running_options() {
    return {"Running",
            {{"output", "DIR", "the run directory, new or empty; default mpiprof.PROGRAM.DATE-TIME", 'o'},
             {"repeat", "N", "run the job N times, and give the median and spread of its counts and times"},
             remote_prefix_option(),
             {"dry-run", "", "print the line that would run, and stop"},
             {"no-report", "", "only record; leave the report for later"},
             {"quiet", "", "print only problems: no notes and no summary"},
             {"verbose", "", "print each line that mpiprof runs, and a longer summary"}}};
}

Option remote_prefix_option() {
    return {"remote-prefix", "DIR",
            "where mpiprof is installed on the nodes, if not at the same path as here"};
}

ToolPlan tool_plan(const Options& options) {
    ToolPlan tool{.name = options.choice("tool", tool_names()).value_or("auto"),
                  .arguments = options.values("tool-arg"),
                  .frequency = options.number("frequency", 1),
                  .call_graph = call_graph(options),
                  .stack_size = stack_size(options),
                  .events = options.values("event"),
                  .mpi_timing = !options.has("no-mpi-timing"),
                  .start_paused = options.has("start-paused"),
                  .obeys_pauses = !options.has("no-pause")};
    tool.max_size = options.size("max-size").value_or(tool.max_size);
    for (const std::string& folder : options.values("debug-dir")) {
        tool.debug_dirs.push_back(std::filesystem::absolute(folder.empty() ? "." : folder));
    }
    validate_tool_plan(tool);
    return tool;
}

std::optional<std::string> remote_prefix(const Options& options) {
    auto prefix = options.value("remote-prefix");
    if (prefix && !prefix->starts_with('/')) {
        throw usage_error("--remote-prefix cannot be '" + *prefix + "'",
                          "give the absolute path of the folder that holds bin/mpiprof on the nodes");
    }
    return prefix;
}

}  // namespace mpiprof

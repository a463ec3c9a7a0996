// The options of the commands that start a job, and the Job that they describe.
#include <sys/random.h>

#include <filesystem>

#include "launcher/job/job.hpp"
#include "launcher/job/loader_options.hpp"
#include "launcher/job/patching.hpp"
#include "wrappers/counters/event.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/tool_table.hpp"
#include "wrappers/tools/recording.hpp"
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

RankSelection selected_ranks(const JobLine& given) {
    const auto list = given.options.value("ranks");
    if (!list) return {};
    RankSelection ranks = RankSelection::parse(*list);
    const auto size = given.line.has_launcher() ? stated_size(given.line) : std::nullopt;
    if (size && ranks.highest() >= size) {
        throw usage_error("--ranks names rank " + std::to_string(ranks.highest().value_or(0)) +
                              ", but the job has " + count_of(*size, "rank"),
                          "the ranks are numbered from 0 to " + std::to_string(*size - 1));
    }
    return ranks;
}

/// A rank that spins in an MPI call looks busy, unless its calls are timed.
std::optional<std::chrono::seconds> hang_timeout(const Options& options, const Plan& plan) {
    const auto seconds = options.number("hang-timeout", 1);
    if (!seconds) return std::nullopt;
    const auto refuse = [](const std::string& other) {
        return usage_error(
            "--hang-timeout must see the MPI calls of every rank, and " + other + " hides them",
            "leave out " + other);
    };
    if (!plan.tool.mpi_timing) throw refuse("--no-mpi-timing");
    if (!planned_tool(plan.tool).samples && tool_info(plan.tool.name).output != ToolOutput::nothing)
        throw refuse("--tool=" + plan.tool.name);
    return std::chrono::seconds{*seconds};
}

/// A program that this host lacks may still exist on the nodes.
std::vector<std::filesystem::path> locate_programs(LaunchLine& line, bool only_this_host) {
    std::vector<std::filesystem::path> programs;
    for (LineSection& section : line.sections) {
        if (const auto file = locate_program(line, section)) {
            programs.push_back(*file);
        } else if (only_this_host) {
            throw missing_program(line, section);
        }
    }
    return programs;
}

std::optional<Problem> data_rate_note(const Job& job) {
    const RankNumber size = expected_size(job.line, Environment::current()).value_or(0);
    if (size <= large_job_ranks) return std::nullopt;
    RankNumber profiled = 0;
    for (RankNumber rank = 0; rank < size; ++rank) profiled += job.plan.ranks.contains(rank) ? 1U : 0U;
    const std::uint64_t rate = expected_bytes_per_minute(job.plan.tool) * profiled;
    if (rate == 0) return std::nullopt;
    return Problem{
        .what = "profiling " + count_of(profiled, "rank") + " writes about " + format_size(rate) +
                " per minute, if each rank has one busy thread",
        .remedy = "to write less, profile fewer ranks with --ranks=LIST, or limit each with --max-size=SIZE"};
}

}  // namespace

OptionGroup tool_options() {
    return {
        "Measuring",
        {{"tool", "NAME",
          "measure with this tool: " + join(tool_names(), ", ") +
              ". The default, auto, uses sample, and perf for a static program or with --event, --call-graph or --stack-size",
          0, false, tool_names()},
         {"tool-arg", "ARG", "pass ARG to the tool", 0, true},
         {"ranks", "LIST",
          "profile only these ranks, such as 0,4-7; loaded libraries are still recorded on all ranks"},
         {"frequency", "HZ",
          "take this many samples per second of CPU time; only perf can take more than the kernel's tick rate, often 250"},
         {"call-graph", "KIND", "how perf records call stacks: dwarf (default), fp (frame pointers) or none",
          0, false, call_graph_names()},
         {"stack-size", "BYTES",
          "with --call-graph=dwarf, copy this much of the stack for each sample; at most 64K"},
         {"event", "LIST",
          "sample these events with perf, or count them with stat; `mpiprof events` lists their names", 'e',
          true, generic_event_names()},
         probe_option(),
         {"start-paused", "", "measure nothing until the program calls MPI_Pcontrol(1) or mpiprof_resume()"},
         {"no-pause", "", "ignore calls of MPI_Pcontrol and mpiprof_pause(), and measure everything"},
         {"max-size", "SIZE",
          "stop recording a rank when its files reach this size (default: 1G); the program keeps running"},
         {"no-mpi-timing", "", "do not measure the time spent in MPI calls"}}};
}

OptionGroup running_options() {
    return {"Running",
            {{"output", "DIR",
              "write the run to this new or empty folder (default: mpiprof.PROGRAM.DATE-TIME)", 'o'},
             {"repeat", "N", "run the job N times, and report the median and spread of its counts and times"},
             hang_timeout_option(),
             remote_prefix_option(),
             {"dry-run", "", "print the command that would start the job, and do not run it"},
             {"no-report", "", "only record; run `mpiprof report` later to see the results"},
             {"quiet", "", "print only warnings and errors, and no summary"},
             {"verbose", "", "print each command that mpiprof runs, and a longer summary"}}};
}

Option hang_timeout_option() {
    return {"hang-timeout", "SECONDS",
            "end the job with status 124, and show its stacks, when no rank has computed, used a file or "
            "finished an MPI call for this long"};
}

Option remote_prefix_option() {
    return {"remote-prefix", "DIR",
            "the folder in which mpiprof is installed on the compute nodes, if it differs from this host's"};
}

std::optional<std::string> remote_prefix(const Options& options) {
    auto prefix = options.value("remote-prefix");
    if (prefix && !prefix->starts_with('/')) {
        throw usage_error("--remote-prefix cannot be '" + *prefix + "'",
                          "give the absolute path of the folder that contains bin/mpiprof on the nodes");
    }
    return prefix;
}

std::string random_run_id() {
    std::uint64_t bits = 0;
    if (getentropy(&bits, sizeof bits) != 0) throw Error{{.what = "the kernel gives no random numbers"}};
    return format_hex(bits).substr(2);
}

Job plan_job(const JobLine& given) {
    const Options& options = given.options;
    // Not in one initializer: GCC 12 destroys a nested aggregate twice when a later member throws.
    Job job{.line = given.line, .quiet = options.has("quiet"), .verbose = options.has("verbose")};
    job.plan.run_id = random_run_id();
    job.plan.launched = given.line.has_launcher();
    job.plan.rank_variables = rank_variables(given.line);
    job.plan.ranks = selected_ranks(given);
    job.plan.tool = tool_plan(options);
    job.plan.patches = patch_wishes(options, job.plan.tool);
    job.output = options.value("output");
    job.remote_prefix = remote_prefix(options);
    job.repetitions = options.number("repeat", 1, most_repetitions).value_or(1);
    job.hang_timeout = hang_timeout(options, job.plan);
    job.plan.has_hang_timeout = job.hang_timeout.has_value();
    if (job.quiet && job.verbose)
        throw usage_error("--quiet and --verbose contradict each other", "give only one of them");
    if (job.output == "") throw usage_error("--output is empty", "name a new or empty folder");

    LoaderChoice loader = choose_loader_plan(options, line_variables(job.line));
    job.plan.loader = std::move(loader.plan);
    job.notes = std::move(loader.notes);
    job.programs = locate_programs(job.line, !may_use_other_hosts(job.line, Environment::current()));
    if (const auto note = data_rate_note(job)) job.notes.push_back(*note);
    return job;
}

}  // namespace mpiprof

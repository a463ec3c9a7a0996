// mpiprof loops
#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"
#include "launcher/job/loader_options.hpp"
#include "launcher/job/patching.hpp"
#include "launcher/job/repeated_input.hpp"
#include "resolver/analysis/loops/loops.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::uint32_t usual_measured_loops = 10;
constexpr double least_measured_share = 0.01;

OptionGroup measuring_options() {
    OptionGroup group{"With --measure", tool_options().options};
    std::erase_if(group.options,
                  [](const Option& option) { return option.name == "ranks"; });  // the view has it
    group.options.insert(group.options.end(), {remote_prefix_option(),
                                               {"quiet", "", "print only the loops, warnings and errors"}});
    return group;
}

void print_loops(const Options& options, const std::vector<std::string>& inputs, const LoopRequest& wanted,
                 const std::optional<std::string>& output) {
    const View view = basic_view(options);
    TerminalProgress progress;
    Report report =
        loop_report(load_measurements(load_request(options, inputs), progress, view), view, wanted);
    progress.finish();
    print_window(report.window);
    write_output(chosen_format(options).write(report, {output_style(options)}), output);
}

int read_loops(const Options& options) {
    for (const OptionGroup& group : {measuring_options(), loader_options()}) {
        for (const Option& option : group.options) {
            if (!options.has(option.name)) continue;
            throw usage_error(
                "--" + option.name + " applies only where loops runs a job",
                "leave it out, or write: mpiprof loops --measure --" + option.name + " ... -np 4 ./a.out");
        }
    }
    if (options.has("measure"))
        throw usage_error("--measure must come before the job",
                          "write: mpiprof loops --measure -np 4 ./a.out");
    if (options.operands().empty()) {
        throw usage_error("loops needs a profile",
                          "name a run directory, or a perf.data, callgrind or gperftools file");
    }
    const std::uint32_t most = options.number("top").value_or(chosen_format(options).for_terminal ? 5 : 20);
    print_loops(options, options.operands(), {most, options.value("cpu")}, options.value("output"));
    return 0;
}

std::vector<WishedLoop> choose_loops(const Options& options, const std::string& run,
                                     const LoopRequest& wanted) {
    const View view = basic_view(options);
    TerminalProgress progress;
    return loops_to_measure(Analysis{load_measurements(load_request(options, {run}), progress, view), view},
                            wanted);
}

int measure_and_print(const JobLine& given) {
    const Options& options = given.options;
    const LoopRequest wanted{options.number("top").value_or(usual_measured_loops), options.value("cpu"),
                             least_measured_share};
    chosen_format(options);  // these refuse a wrong option before the job starts
    basic_view(options);
    symbol_search(options);
    Job job = plan_job(given);
    job.output_to_stderr = true;

    const RepeatedInput input;
    const JobResult first = run_job(job);
    if (first.ranks == 0 || first.stopped) return first.status;
    const std::string run = first.run;
    if (first.status != 0) {
        print_problem({.what = "the job ended with status " + std::to_string(first.status) +
                               ", so it is not run again to measure its loops",
                       .remedy = "its records are kept: mpiprof report " + shell_quote(run)});
        return first.status;
    }
    std::vector<WishedLoop> loops = choose_loops(options, run, wanted);
    if (!job.quiet && !loops.empty())
        print_problem({.what = "running the job again, to measure " + count_of(loops.size(), "loop")});
    input.rewind();
    const int status = loops.empty() ? 0 : measure_loops(job, run, std::move(loops));
    if (status != 0) input.explain_failure();
    print_loops(options, {run}, wanted, std::nullopt);
    if (!job.quiet)
        print_problem({.what = "the run is kept, with these measurements",
                       .remedy = "mpiprof report " + shell_quote(run)});
    return status;
}

int run_loops(const Command& self, Arguments arguments) {
    const auto [own, rest] = split_leading_options(self.groups, arguments);
    if (!Options{self.groups, own}.has("measure")) return read_loops(Options{self.groups, arguments});
    if (!rest.empty() && is_run_directory(rest.front())) {
        throw usage_error("--measure runs a job, but " + rest.front() + " is a finished run",
                          "give the job's line: mpiprof loops --measure -np 4 ./a.out");
    }
    return measure_and_print(read_job_line("loops", self.groups, arguments));
}

}  // namespace

Command loops_command() {
    OptionGroup own = with_view_options(
        {"Loops",
         {{"measure", "",
           "run the job twice, and time its hot loops with parts taken out; the program's output goes to standard error"},
          text_or_json_option(),
          {"top", "N", "show N loops; 0 shows all loops of the most expensive functions"},
          {"cpu", "NAME",
           "estimate cycles for this CPU, by its name in LLVM (default: the CPU that ran the job)"}}});
    for (Option& option : own.options) {
        if (option.name == "output") option.help += "; with --measure, it is the new folder for the run";
        if (option.name == "ranks") option.help += "; with --measure, only these measure";
    }
    return {
        .summary = "show the most expensive loops, and what limits their speed",
        .usage = {"mpiprof loops [OPTIONS] INPUT...",
                  "mpiprof loops --measure [OPTIONS] -np N [MPIRUN OPTIONS] [--] PROGRAM [ARGS]",
                  "mpiprof loops --measure [OPTIONS] [mpirun|mpiexec|srun ...] PROGRAM [ARGS]"},
        .description =
            "Finds the innermost loops of the most expensive functions. It reads their machine code, so you need no source "
            "and no rebuild. For each loop it counts the operations of one iteration and suggests what could make it faster. "
            "If llvm-mca is installed, it also estimates the fewest cycles that an iteration can take.\n\n"
            "The code alone cannot tell whether a loop waits for memory. --measure can: it times each loop as it is, without its "
            "arithmetic, without its loads and stores, and with its data in the cache. The job's results do not change.",
        .groups = {own, measuring_options(), loader_options(), symbol_options()},
        .examples = {{"Show the five most expensive loops", "mpiprof loops RUN"},
                     {"Measure what limits them", "mpiprof loops --measure -np 4 ./a.out"}},
        .ends_in_program = true,
        .run = run_loops};
}

}  // namespace mpiprof

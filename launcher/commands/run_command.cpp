#include <csignal>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/run_summary.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/job/job.hpp"
#include "launcher/job/job_end.hpp"
#include "launcher/job/job_line.hpp"
#include "launcher/job/loader_options.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// The command that gives the report which was left out, with the same sources of names.
std::string report_line(const JobResult& result, const Options& options) {
    std::vector<std::string> words{"mpiprof", "report"};
    for (const Option& option : symbol_options().options) {
        for (const std::string& value : options.values(option.name)) {
            words.push_back("--" + option.name + (option.value.empty() ? "" : "=" + value));
        }
    }
    words.push_back(result.run);
    return shell_line(words);
}

void leave_report_for_later(const JobResult& result, const Options& options) {
    const std::string report = report_line(result, options);
    prepare_later_report(result, report);
    if (options.has("quiet")) return;
    print_problem(
        {.what = "recorded " + count_of(result.ranks, "rank") + " in " + result.run.string(),
         .cause = options.has("no-report")
                      ? ""
                      : "the job is large, so make the report later, when you no longer hold the nodes",
         .remedy = report});
}

int profile_job(const Command& self, Arguments arguments) {
    const JobLine given = read_job_line("", self.groups, arguments);
    if (!given.line.has_launcher())
        refuse_forgotten_exec(identify_own_rank(), given.line.sections.front().command);
    const Options& options = given.options;
    const SymbolSearch search = symbol_search(options);
    const Job job = plan_job(given);
    if (options.has("dry-run")) {
        write_output(shell_line(dry_run_job(job)) + '\n');
        return 0;
    }

    const JobResult result = repeat_job(job);
    if (result.ranks == 0 || result.stopped) return result.status;
    std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size may cost the page, but not the job's status
    const bool is_large = result.ranks > large_job_ranks;
    if (!is_large) repack_profiles(job, result);
    const bool reports_later = is_large || options.has("no-report");
    const bool owes_stacks = result.was_interrupted && is_large && !options.has("no-report") && !job.quiet;
    if (owes_stacks || (result.has_hung && (reports_later || job.quiet)))
        print_last_stacks({.inputs = {result.run}, .search = search});
    if (reports_later) {
        leave_report_for_later(result, options);
    } else if (job.quiet) {
        print_recorded_problems(result.run);
        store_run_summary({.inputs = {result.run}, .search = search});
    } else {
        print_run_summary({.inputs = {result.run}, .search = search}, job.verbose);
    }
    return result.status;
}

}  // namespace

Command run_command() {
    return {
        .summary = "profile a job and print its summary (the default command)",
        .usage = {"mpiprof [run] [OPTIONS] -np N [MPIRUN OPTIONS] [--] PROGRAM [ARGS]",
                  "mpiprof [run] [OPTIONS] mpirun|mpiexec|srun ... PROGRAM [ARGS]",
                  "mpiprof [run] [OPTIONS] PROGRAM [ARGS]"},
        .description =
            "Runs every rank under a profiler, records which libraries it loaded, and prints one summary of all ranks to "
            "standard error. The program's arguments, input, output, signals and exit status do not change.\n\n"
            "Write the options of mpiprof first. The launcher's options begin at the launcher's name, or at the first "
            "option that mpiprof does not know. Everything after the program is passed to the program.",
        .groups = {tool_options(), loader_options(), running_options(), symbol_options()},
        .examples = {{"Profile four ranks", "mpiprof -np 4 ./a.out input.dat"},
                     {"Count every instruction instead of sampling",
                      "mpiprof --tool=callgrind -np 4 ./a.out"},
                     {"Count cycles, instructions and cache misses, and report the median of five runs",
                      "mpiprof --tool=stat --repeat=5 -np 4 ./a.out"},
                     {"Count and time every call of some functions",
                      "mpiprof --probe=fftw_execute,'dgemm*' -np 4 ./a.out"},
                     {"Profile only the part between MPI_Pcontrol(1) and MPI_Pcontrol(0)",
                      "mpiprof --start-paused -np 4 ./a.out"},
                     {"In a batch script, profile four ranks of a large job",
                      "mpiprof --ranks=0-3 -o run1 srun --mpi=pmix -n 512 ./a.out"},
                     {"Make every rank load your own build of a library",
                      "mpiprof --lib ~/lib64/libfftw3.so.3 -np 8 -H node1:4,node2:4 ./a.out"},
                     {"End the job, and show where each rank stands, if it hangs for five minutes",
                      "mpiprof --hang-timeout=300 -np 4 ./a.out"},
                     {"Profile two programs in one job", "mpiprof mpirun -np 1 ./master : -np 7 ./worker"}},
        .ends_in_program = true,
        .failure_status = exit_status::cannot_start,
        .run = profile_job};
}

}  // namespace mpiprof

#include <algorithm>
#include <csignal>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/run_summary.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/job/job.hpp"
#include "launcher/job/job_options.hpp"
#include "launcher/job/loader_options.hpp"
#include "launcher/job/misplaced_launcher.hpp"
#include "launcher/job/rank_outcomes.hpp"
#include "launcher/job/repeat_job.hpp"
#include "resolver/analysis/libraries/library_warnings.hpp"
#include "resolver/analysis/libraries/loaded_files.hpp"
#include "resolver/export/perf_repack.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"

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

/// The problems that a summary would have shown. Returns what the ranks loaded.
LibraryCensus print_recorded_problems(const std::string& run) {
    try {
        std::ranges::for_each(recorded_warnings(run), print_problem);
        LibraryCensus census = read_census(run);
        std::ranges::for_each(library_warnings(run, census), print_problem);
        return census;
    } catch (const Error& error) {
        print_problem(error.problem());  // the exit status stays the job's
        return {};
    }
}

/// Profiles and crashes hold addresses, which only the files that ran can name.
bool holds_addresses(const JobResult& result) {
    return result.status != 0 || std::ranges::any_of(list_ranks(result.run), [&](RankNumber rank) {
               return !list_profiles(rank_folder(result.run, rank)).empty();
           });
}

void leave_report_for_later(const JobResult& result, const Options& options) {
    const LibraryCensus census = print_recorded_problems(result.run);
    const std::string report = report_line(result, options);
    if (auto unsaved = holds_addresses(result) ? save_own_objects(census, result.run) : std::nullopt) {
        unsaved->remedy = "before you rebuild or remove such a file, run " + report;
        print_problem(*unsaved);
    }
    if (options.has("quiet")) return;
    print_problem(
        {.what = "recorded " + count_of(result.ranks, "rank") + " in " + result.run.string(),
         .cause = options.has("no-report") ? "" : "the report needs no allocation, so it is left for later",
         .remedy = report});
}

void repack_profiles(const Job& job, const JobResult& result) {
    repack_run_profiles(result.run);
    for (std::uint32_t number = 2; number <= job.repetitions; ++number)
        repack_run_profiles(repetition_folder(result.run, number));
}

int profile_job(const Command& self, Arguments arguments) {
    const JobLine given = read_job_line("", self.groups, arguments);
    if (!given.line.has_launcher()) refuse_forgotten_exec(self.groups, arguments);
    const Options& options = given.options;
    const SymbolSearch search = symbol_search(options);
    const Job job = plan_job(given);
    if (options.has("dry-run")) {
        write_output(shell_line(rehearse_job(job)) + '\n');
        return 0;
    }

    const JobResult result = repeat_job(job);
    if (result.ranks == 0 || result.stopped) return result.status;
    std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size may cost the page, but not the job's status
    const bool is_large = result.ranks > large_job_ranks;
    if (!is_large) repack_profiles(job, result);
    if (is_large || options.has("no-report")) {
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
        .summary = "profile a job and print its summary (the default)",
        .usage = {"mpiprof [run] [OPTIONS] -np N [MPIRUN OPTIONS] [--] PROGRAM [ARGS]",
                  "mpiprof [run] [OPTIONS] mpirun|mpiexec|srun ... PROGRAM [ARGS]",
                  "mpiprof [run] [OPTIONS] PROGRAM [ARGS]"},
        .description =
            "Runs every rank under a profiler, records what it loaded, and prints one summary of all ranks to "
            "standard error. The program keeps its arguments, input, output, signals and exit status.\n\n"
            "mpiprof's options come first. A launcher's name, or the first option that is not mpiprof's, starts "
            "the launcher's part. Everything after the program is the program's.",
        .groups = {tool_options(), loader_options(), running_options(), symbol_options()},
        .examples = {{"Profile four ranks", "mpiprof -np 4 ./a.out input.dat"},
                     {"Count every instruction instead of sampling",
                      "mpiprof --tool=callgrind -np 4 ./a.out"},
                     {"Cycles, IPC and miss rates of each rank and marked region, as the median of five runs",
                      "mpiprof --tool=stat --repeat=5 -np 4 ./a.out"},
                     {"Profile only what lies between MPI_Pcontrol(1) and MPI_Pcontrol(0)",
                      "mpiprof --start-paused -np 4 ./a.out"},
                     {"In front of a batch script's line, on a few of the ranks",
                      "mpiprof --ranks=0-3 -o run1 srun --mpi=pmix -n 512 ./a.out"},
                     {"Make every rank load your own build of a library",
                      "mpiprof --lib ~/lib64/libfftw3.so.3 -np 8 -H node1:4,node2:4 ./a.out"},
                     {"Two programs in one job", "mpiprof mpirun -np 1 ./master : -np 7 ./worker"}},
        .ends_in_program = true,
        .failure_status = exit_status::cannot_start,
        .run = profile_job};
}

}  // namespace mpiprof

// launcher/job runs a job under mpiprof. job_line.hpp reads the command line, plan_job turns that into a Job,
// and run_job starts the launcher with mpiprof-rank in front of each program. When run_job returns, the run
// directory holds the files of every rank (see job_end.hpp). Whatever can be known to be wrong is refused
// before any rank starts, because a job may have waited hours in a queue.
//
//     const JobLine given = read_job_line("", groups, arguments);
//     const JobResult result = run_job(plan_job(given));
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "launcher/hosts/agents.hpp"
#include "launcher/job/job_line.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/plan.hpp"

namespace mpiprof {

OptionGroup tool_options();     ///< --tool and what tunes it
OptionGroup running_options();  ///< --output, --repeat, --dry-run and the like
Option hang_timeout_option();
Option remote_prefix_option();

/// Throws a usage Error for a wrong value.
std::optional<std::string> remote_prefix(const Options& options);

/// Above this many ranks, the report is left for later rather than made while the allocation runs.
inline constexpr RankNumber large_job_ranks = 256;

/// A caller may change any of this between plan_job and run_job.
struct Job {
    LaunchLine line;
    Plan plan;                          ///< run_job fills in the run directory
    std::optional<std::string> output;  ///< a new or empty folder; nothing for the default name
    std::optional<std::string> remote_prefix;
    std::vector<std::filesystem::path> programs;  ///< those that this host has
    std::vector<Problem> notes;                   ///< printed before the start, unless quiet
    std::uint32_t repetitions = 1;
    std::optional<std::chrono::seconds> hang_timeout;
    bool output_to_stderr = false;  ///< moves the program's standard output
    bool quiet = false;
    bool verbose = false;

    Route route() const { return {line, remote_prefix, verbose}; }
};

/// Options that the command does not declare keep their defaults.
/// Throws an Error for whatever can be known to be wrong before any rank starts.
Job plan_job(const JobLine& given);

/// Tells one run's folders from any other's.
std::string random_run_id();

/// Makes the checks and prints the notes of run_job, and returns the command that it would start.
std::vector<std::string> dry_run_job(const Job& job);

struct JobResult {
    std::filesystem::path run;
    int status = 0;
    std::size_t ranks = 0;  ///< that left a record; with none, `run` may be gone
    bool stopped = false;   ///< mpiprof stopped the job, and has said why
    bool has_hung = false;  ///< --hang-timeout has ended it
    bool was_interrupted = false;
};

/// Returns when the ranks' records are complete and in the run directory.
JobResult run_job(const Job& job);

/// Runs the job as often as --repeat asks. The first repetition that fails or is interrupted ends the series,
/// and gives its status. The rest of the result is that of the first repetition, whose directory holds the
/// others.
JobResult repeat_job(const Job& job);

struct LoadedLibraries;
using ListLibraries = std::function<int(const LoadedLibraries& loaded, const std::vector<Problem>& warnings)>;

/// For `mpiprof libs`: runs the job without a profiler, and returns the exit status that `list` gives. The
/// run is removed afterwards, unless the user has named it or it has warnings.
int run_for_libraries(const JobLine& given, const ListLibraries& list);

/// Becomes one rank of a job that another launcher has started. It returns, with an exit status, only on rank
/// 0 of a job with --hang-timeout: that one watches the job, and calls `on_hang` before it ends its own
/// program.
int exec_rank(Job job, const std::function<void(const std::string& run)>& on_hang);

}  // namespace mpiprof

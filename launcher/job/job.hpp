// Plans a job from its line, and runs it with every rank under mpiprof-rank.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "launcher/hosts/errand.hpp"
#include "launcher/job/job_line.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/plan.hpp"

namespace mpiprof {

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
    bool output_to_stderr = false;  ///< moves the program's standard output
    bool quiet = false;
    bool verbose = false;

    Route route() const { return {line, remote_prefix, verbose}; }
};

/// Options that the command does not declare keep their defaults.
/// Throws an Error for whatever can be known to be wrong before any rank starts.
Job plan_job(const JobLine& given);

/// Tells one run's folder and spool from any other's.
std::string random_run_id();

/// Checks and notes what run_job would, and returns the line that it would start.
std::vector<std::string> rehearse_job(const Job& job);

struct JobResult {
    std::filesystem::path run;
    int status = 0;
    std::size_t ranks = 0;  ///< that left a record; with none, `run` may be gone
    bool stopped = false;   ///< mpiprof stopped the job, and has said why
};

/// Returns when the ranks' records are whole and in the run directory.
JobResult run_job(const Job& job);

/// Becomes one rank of a job that another launcher has started.
[[noreturn]] void exec_rank(Job job);

}  // namespace mpiprof

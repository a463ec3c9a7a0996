// What happens after the launcher has ended: waiting for the ranks, copying their files from the nodes,
// deciding the exit status, and preparing the run directory for a report.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "launcher/job/job.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {

/// Throws nothing: whatever goes wrong with the files now, the job keeps its exit status.
JobResult finish_job(const Job& job, const std::filesystem::path& run, RunRecord record, const ChildEnd& end);

/// The warnings of the run and of its ranks, for when no report shows them.
std::vector<Problem> recorded_warnings(const std::filesystem::path& run);

/// Prints those, and the warnings about libraries.
void print_recorded_problems(const std::string& run);

/// Does that too, and copies the user's own programs and libraries into the run, so that a report can still
/// name their code after a rebuild. `report_command` is for a warning where some were not copied.
void prepare_later_report(const JobResult& result, const std::string& report_command);

/// Rewrites each perf.data that perf itself would refuse to read, in every repetition.
void repack_profiles(const Job& job, const JobResult& result);

}  // namespace mpiprof

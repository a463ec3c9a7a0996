// What follows the launcher's end: waiting for the ranks, bringing their files home, and settling the status.
#pragma once

#include "launcher/job/job.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {

/// Throws nothing: whatever goes wrong with the files now, the job's status stands.
JobResult conclude_job(const Job& job, const std::filesystem::path& run, RunRecord record,
                       const ChildEnd& end);

}  // namespace mpiprof

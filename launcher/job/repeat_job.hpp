// Runs a job as often as --repeat asks.
#pragma once

#include "launcher/job/job.hpp"

namespace mpiprof {

/// The first repetition that fails or is interrupted ends the series, and gives its status. The rest of the
/// result is the first one's, whose run directory holds the others.
JobResult repeat_job(const Job& job);

}  // namespace mpiprof

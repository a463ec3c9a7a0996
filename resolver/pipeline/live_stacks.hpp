// The way from a run directory to the report of `mpiprof stacks`.
#pragma once

#include "resolver/pipeline/build_report.hpp"

namespace mpiprof {

/// Asks running ranks for their present stacks, and waits a few seconds at most. The one input is the run.
Report build_stack_report(const ReportRequest& request, Progress& progress = Progress::silent());

}  // namespace mpiprof

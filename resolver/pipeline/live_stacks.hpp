// The way from a run directory to the report of `mpiprof stacks`.
#pragma once

#include <functional>

#include "resolver/pipeline/build_report.hpp"

namespace mpiprof {

/// Asks running ranks for their present stacks, and waits a few seconds at most. The one input is the run.
/// `with_other_hosts` returns a folder that also has the ranks which do not write to it.
Report build_stack_report(const ReportRequest& request, Progress& progress = Progress::silent(),
                          const std::function<std::string()>& with_other_hosts = {});

}  // namespace mpiprof

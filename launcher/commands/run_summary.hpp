// The summary that ends a run.
#pragma once

#include "resolver/pipeline/load_profile.hpp"

namespace mpiprof {

/// Reports on the run to standard error, and in RUN/report.html.
/// A failure is printed as a warning, since the job's status stands.
void print_run_summary(LoadRequest request, bool verbose);

}  // namespace mpiprof

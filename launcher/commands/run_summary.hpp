// The summary and the page that end a run.
#pragma once

#include "resolver/pipeline/pipeline.hpp"

namespace mpiprof {

/// Reports on the run to standard error, and in RUN/report.html.
/// A failure is printed as a warning, since the job's status stands.
void print_run_summary(const LoadRequest& request, bool verbose);

/// Only writes the page, and the cache that keeps the names when the program is rebuilt.
void store_run_summary(const LoadRequest& request);

/// Prints only where the ranks stood, for a job that hung and gets no summary.
void print_last_stacks(const LoadRequest& request);

}  // namespace mpiprof

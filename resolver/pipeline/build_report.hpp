// The whole way from inputs to a report, for the command, mpiprof-merge and the installed library alike.
#pragma once

#include "resolver/analysis/analysis.hpp"
#include "resolver/analysis/costs/difference.hpp"
#include "resolver/pipeline/pipeline.hpp"

namespace mpiprof {

struct ReportRequest {
    LoadRequest load;
    View view;
};

/// `progress` must last as long as the result is used. Throws an Error where an input cannot be read at all.
Report build_report(const ReportRequest& request, Progress& progress = Progress::silent());

/// Its first steps, for commands that analyse in their own way. The metric wall-time is made only for a
/// `view` that can show it, and the view's window cuts the measurements.
std::shared_ptr<const NamedMeasurements> load_measurements(const LoadRequest& request, Progress& progress,
                                                           const View& view = {});

/// Only the modules, and where their names came from.
Report module_report(ResolvedProfile resolved, bool verbose);

struct Comparison {
    Difference difference;
    std::optional<Section> windows;  ///< says which part of each run was compared
};

/// What changed from one profile to another, or from one run of counts to another.
Comparison compare_inputs(const LoadRequest& before, const LoadRequest& after, const View& view,
                          Progress& progress);

}  // namespace mpiprof

// Limits a job's measurements to a part of its run. All views, exports and comparisons then see only that
// part.
#pragma once

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

/// What was counted only for the whole run is dropped, so that it cannot pass for the window's. Throws a
/// usage Error where the costs have no times, or the range lies after the run.
void cut_to_window(NamedMeasurements& job, TimeRange range);

/// "1.01 s to 2.01 s of the run's 4.20 s; ..."; empty for a job that was not cut.
std::string describe_window(const NamedMeasurements& job);

/// The same of two jobs. Each has its own slices, so their windows differ a little.
Section compared_windows(const NamedMeasurements& before, const NamedMeasurements& after);

}  // namespace mpiprof

// The counts of a run as text: the whole job, each rank, and the marked regions.
#pragma once

#include <string>

#include "resolver/report/report.hpp"

namespace mpiprof {

/// "ns", "events", "ratio" or "share", for the data formats.
std::string_view name_of(FigureUnit unit);

std::string count_section(const Report& report, const Counts& counts);

}  // namespace mpiprof

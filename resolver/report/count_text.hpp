// The counts of a run as text: the whole job, each rank, and the marked regions.
#pragma once

#include <string>

#include "resolver/report/report.hpp"

namespace mpiprof {

std::string count_section(const Report& report, const Counts& counts);

}  // namespace mpiprof

// The sections of a text report that belong to one tool: memory errors, system calls and simulated misses.
#pragma once

#include <string>
#include <vector>

#include "resolver/report/report.hpp"

namespace mpiprof {

/// Empty strings for the tools that did not run.
std::vector<std::string> tool_sections(const Report& report);

}  // namespace mpiprof

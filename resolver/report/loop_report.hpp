// The hot loops, as text and as JSON.
#pragma once

#include <string>

#include "resolver/report/report.hpp"

namespace mpiprof {

std::string loops_text(const Report& report);
std::string loops_json(const Report& report);

/// "daxpy.c:5-6", or the header's address where lines are not known.
std::string loop_place(const Loop& loop);

/// What an iteration does, in a few short lines.
std::vector<std::string> loop_figures(const Loop& loop);

}  // namespace mpiprof

// The first section of a text report on a job that went wrong: which ranks failed, where and why.
#pragma once

#include <string>

#include "resolver/report/report.hpp"

namespace mpiprof {

/// Empty for a job that ended well.
std::string crash_section(const Report& report);

}  // namespace mpiprof

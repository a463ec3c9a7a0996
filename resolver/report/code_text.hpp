// The tables of a text report that show code: functions, lines and the call tree.
#pragma once

#include <string>

#include "resolver/report/report.hpp"

namespace mpiprof {

std::string function_table(const Report& report);
std::string line_table(const Report& report);
std::string call_tree(const Report& report);

}  // namespace mpiprof

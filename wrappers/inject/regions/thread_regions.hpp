// Gives each thread that marks a region its own stack of them. Without --tool=stat, a mark does nothing.
#pragma once

#include <string_view>

namespace mpiprof {

void begin_region(std::string_view name);
void end_region(std::string_view name);

}  // namespace mpiprof

// The names by which --probe finds a function.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

/// All that a user may call a function: its name with or without its scope and its parameters, its symbol,
/// and a name of Fortran without the underscore or in capitals. The first is the one to suggest.
std::vector<std::string> spellings_of(std::string_view symbol, const std::string& name);

}  // namespace mpiprof

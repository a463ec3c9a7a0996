// From the names that linkers see to the names that programmers wrote.
#pragma once

#include <string>
#include <string_view>

namespace mpiprof {

/// C++ names as c++filt spells them, and Fortran's as `module::procedure`. Others stay as they are.
std::string demangle(std::string_view symbol);

/// The function from which a compiler split or copied this one: `solve` for `solve.isra.0.cold`.
std::string_view without_piece_suffix(std::string_view symbol);

/// What a report calls the function of this symbol.
std::string function_name(std::string_view symbol);

}  // namespace mpiprof

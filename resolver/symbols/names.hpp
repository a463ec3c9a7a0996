// From the names that linkers see to the names that programmers wrote, as far as the name alone tells.
// source_names.hpp adds what the module's debug information and code tell.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mpiprof {

/// C++ names as c++filt spells them, those of Rust's v0 scheme, and gfortran's and flang's as
/// `module::procedure`. Others stay as they are.
std::string demangle(std::string_view symbol);

/// Both of its schemes, without the hashes. Nothing for other symbols, or in a build without libiberty.
std::optional<std::string> demangle_rust(std::string_view symbol);

/// The function from which a compiler split or copied this one: `solve` for `solve.isra.0.cold`.
std::string_view without_piece_suffix(std::string_view symbol);

/// The same, and without what only keeps static functions of one name apart, such as `.lto_priv.0`.
std::string_view without_compiler_suffix(std::string_view symbol);

/// What a report calls the function of this symbol.
std::string function_name(std::string_view symbol);

/// Code that a compiler has moved out of a function, so that OpenMP's threads can run it.
struct OutlinedCode {
    std::string_view host;  ///< that function's symbol; Clang before 17 leaves it out
    std::string_view kind = "region";
    std::string_view number = "0";  ///< the compiler's own

    /// "solve [OpenMP region 0]"
    std::string name_under(std::string_view host_name) const;
};

std::optional<OutlinedCode> parse_outlined(std::string_view symbol);

/// Whether it is the symbol that compilers give every Fortran program, such as MAIN__.
bool is_fortran_program(std::string_view symbol);

}  // namespace mpiprof

// Tells the libraries that work for a program from its own code, by the names of their files.
#pragma once

#include <initializer_list>
#include <string_view>

namespace mpiprof {

enum class LibraryKind { other, mpi, openmp, loader, libc };

/// `mpi` is also every transport and plug-in of an MPI library.
LibraryKind library_kind(std::string_view path);

// For other lists of names.
using Words = std::initializer_list<std::string_view>;
bool is_one_of(std::string_view word, Words words);
bool starts_with_any(std::string_view word, Words prefixes);

}  // namespace mpiprof

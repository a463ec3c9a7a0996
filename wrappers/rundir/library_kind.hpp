// Tells the libraries that work for a program from its own code, by the names of their files.
#pragma once

#include <string_view>

namespace mpiprof {

enum class LibraryKind { other, mpi, openmp, loader, libc };

/// `mpi` is also every transport and plug-in of an MPI library.
LibraryKind library_kind(std::string_view path);

/// Whether mpiprof stands in front of this function of libc, and passes the program's calls on to it.
bool is_interposed(std::string_view function);

}  // namespace mpiprof

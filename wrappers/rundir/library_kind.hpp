// Tells the libraries that work for a program from its own code, by the names of their files.
#pragma once

#include <string_view>

namespace mpiprof {

enum class LibraryKind { other, mpi, openmp, loader, libc };

/// `mpi` is also every transport and plug-in of an MPI library.
LibraryKind library_kind(std::string_view path);

}  // namespace mpiprof

// Recognises the functions that belong to MPI, to OpenMP's runtime and to the loader.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "resolver/model/symbols.hpp"

namespace mpiprof {

enum class Role : std::uint8_t {
    program,
    mpi_call,    ///< an entry of the MPI interface, in any binding
    mpi_inside,  ///< any other code of an MPI library or its transports
    openmp,
    loader,
    profiler,  ///< mpiprof's own code inside the program
    system,    ///< libc, the vdso and the kernel, which work for whoever calls them
};

using Roles = Table<Function, Role>;

Roles find_roles(const Profile& profile, const Symbols& symbols);

/// "MPI_Barrier" for PMPI_Barrier, pmpi_barrier_, ompi_barrier_f, mpi_barrier_f08_ and the like.
std::optional<std::string> mpi_call_name(std::string_view function);

/// Whether the file is one of those that mpiprof brings into a rank.
bool is_mpiprofs_own(std::string_view path);

/// With mpiprof's own library in front of it.
bool is_mpi_library(const std::string& path);

/// Whether it is like MPI_Pack, which never waits for another rank, and which mpiprof does not time.
bool is_local_call(std::string_view call);

/// Whether the call starts MPI, and so is start-up and not communication.
bool starts_mpi(std::string_view call);

/// Gives every entry of the MPI interface its name from the standard.
void rename_mpi_aliases(const Profile& profile, Symbols& symbols);

}  // namespace mpiprof

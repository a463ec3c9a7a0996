// Whether a program's MPI library and a launcher belong together. Where they do not, most MPI libraries
// take each rank for a job of its own, and say nothing.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "launcher/dialects/dialect.hpp"

namespace mpiprof {

struct MpiLibrary {
    enum class Family { open_mpi, mpich };

    Family family = Family::open_mpi;
    std::string path;

    /// "MPICH (/usr/lib/libmpich.so.12)"
    std::string title() const;
};

/// Nothing for a library that is no MPI, or one of an unknown family.
std::optional<MpiLibrary> recognize_mpi_library(std::string_view soname, std::string path);

/// `companions` are the names or paths of the process's other libraries. `interfaces` are what the launcher
/// offers a rank; see RankStart.
bool can_connect(const MpiLibrary& library, std::span<const std::string> companions,
                 std::span<const std::string> interfaces);

/// Whether one is Open MPI 5 and the other an older Open MPI. The library's path must have its links
/// resolved.
bool differs_in_version(const MpiLibrary& library, const Dialect& dialect);

/// How to start a program of that library instead.
std::string matching_launcher_remedy(const std::optional<MpiLibrary>& library, const Dialect& dialect);

}  // namespace mpiprof

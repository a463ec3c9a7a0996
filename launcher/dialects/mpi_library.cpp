#include "launcher/dialects/mpi_library.hpp"

#include <algorithm>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {

std::string MpiLibrary::title() const {
    return (family == Family::open_mpi ? "Open MPI (" : "MPICH (") + path + ')';
}

std::optional<MpiLibrary> recognize_mpi_library(std::string_view soname, std::string path) {
    if (Names{"libmpi.so.20 libmpi.so.40 libmpi.so.80"}.contains(soname)) {
        return MpiLibrary{MpiLibrary::Family::open_mpi, std::move(path)};
    }
    if (Names{"libmpi.so.0 libmpi.so.12 libmpich.so.12"}.contains(soname)) {  // the first is MVAPICH 4's
        return MpiLibrary{MpiLibrary::Family::mpich, std::move(path)};
    }
    return std::nullopt;
}

bool can_connect(const MpiLibrary& library, std::span<const std::string> companions,
                 std::span<const std::string> interfaces) {
    const auto is_offered = [&](std::string_view name) { return std::ranges::count(interfaces, name) > 0; };
    const auto has = [&](std::string_view stem) {
        return std::ranges::any_of(
            companions, [&](const std::string& path) { return base_name(path).starts_with(stem); });
    };
    if (library.family == MpiLibrary::Family::open_mpi) return is_offered("pmix");
    // The MPICH family speaks PMI by itself, and anything else through a library that it links or, as Intel
    // MPI does, loads. Slurm's and Cray's libpmi have a way of their own to the launcher, which no variable
    // shows.
    return is_offered("pmi") || (is_offered("pmix") && has("libpmix.so")) || has("libpmi.so");
}

bool differs_in_version(const MpiLibrary& library, const Dialect& dialect) {
    // Versions 3 to 5 share a soname. The file of 4.1 is libmpi.so.40.30.x, that of 5.0 libmpi.so.40.40.x.
    const std::vector<std::string_view> parts = split(base_name(library.path), '.');
    const auto minor = parts.size() == 5 && parts[2] == "40" ? parse_integer<int>(parts[3]) : std::nullopt;
    return minor && dialect.open_mpi_version == (*minor >= 40 ? 4 : 5);
}

std::string matching_launcher_remedy(const std::optional<MpiLibrary>& library, const Dialect& dialect) {
    const LauncherAdvice& advice = dialect.advice;
    if (!library) return std::string{advice.for_unknown_mpi};
    return std::string{library->family == MpiLibrary::Family::open_mpi ? advice.for_open_mpi
                                                                       : advice.for_mpich};
}

}  // namespace mpiprof

#include "launcher/mpi/mpi_library.hpp"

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
    if (Names{"libmpi.so.12 libmpich.so.12"}.contains(soname)) {
        return MpiLibrary{MpiLibrary::Family::mpich, std::move(path)};
    }
    return std::nullopt;
}

bool can_connect(const MpiLibrary& library, std::span<const std::string> interfaces) {
    const char* const spoken = library.family == MpiLibrary::Family::open_mpi ? "pmix" : "pmi";
    return std::ranges::find(interfaces, spoken) != interfaces.end();
}

bool differs_in_version(const MpiLibrary& library, const Dialect& dialect) {
    // Versions 3 to 5 share a soname. The file of 4.1 is libmpi.so.40.30.x, that of 5.0 libmpi.so.40.40.x.
    const std::vector<std::string_view> parts = split(base_name(library.path), '.');
    const auto minor = parts.size() == 5 && parts[2] == "40" ? parse_integer<int>(parts[3]) : std::nullopt;
    if (!minor) return false;
    return &dialect == (*minor >= 40 ? &open_mpi_4() : &open_mpi_5());
}

std::string matching_launcher_remedy(const std::optional<MpiLibrary>& library, const Dialect& dialect) {
    if (&dialect != &slurm()) {
        const std::string example = !library ? ""
                                    : library->family == MpiLibrary::Family::open_mpi
                                        ? " (Debian: mpirun.openmpi)"
                                        : " (Debian: mpiexec.mpich)";
        return "start it with the launcher of its own MPI" + example +
               ", or rebuild it with this launcher's mpicc";
    }
    if (!library) return "give srun --mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH";
    return library->family == MpiLibrary::Family::open_mpi ? "give srun --mpi=pmix" : "give srun --mpi=pmi2";
}

}  // namespace mpiprof

#include "wrappers/rundir/library_kind.hpp"

#include <algorithm>

#include "wrappers/message/words.hpp"

namespace mpiprof {

LibraryKind library_kind(std::string_view path) {
    const std::string_view file = base_name(path);
    const std::size_t suffix = file.find(".so");
    if (suffix == std::string_view::npos) return LibraryKind::other;
    const std::string_view stem = file.substr(0, suffix);
    if (is_one_of(stem, {"libmpi", "libmpi_abi", "libmpich", "libmpifort", "libmpichfort", "libmpicxx",
                         "libmpichcxx", "libopen-pal", "libopen-rte", "libpmix", "libucp", "libuct", "libucs",
                         "libfabric", "libpsm2"}) ||
        starts_with_any(
            stem, {"libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libmpi_gnu", "libmpi_cray", "libmpi_intel",
                   "libmpi_ibm", "libmpifort_", "mca_", "libmca_common", "libuct_"})) {
        return LibraryKind::mpi;
    }
    if (is_one_of(stem, {"libgomp", "libomp", "libiomp5", "libnvomp"}) || stem.starts_with("libgomp-")) {
        return LibraryKind::openmp;
    }
    if (starts_with_any(stem, {"ld-linux", "ld-2.", "ld-musl"}) || stem == "ld64") return LibraryKind::loader;
    const bool is_libc =
        is_one_of(stem, {"libc", "libpthread"}) || starts_with_any(stem, {"libc-2.", "libpthread-2."});
    return is_libc ? LibraryKind::libc : LibraryKind::other;
}

bool is_interposed(std::string_view function) {
    function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
    return is_one_of(function, {"dladdr", "dlopen", "dlsym", "pthread_create", "pthread_sigmask", "sigaction",
                                "sigaltstack", "sigprocmask", "thrd_create"});
}

}  // namespace mpiprof

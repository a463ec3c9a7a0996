#include "wrappers/gperftools/unloads.hpp"

#include <link.h>

#include "wrappers/crash/interposed.hpp"
#include "wrappers/gperftools/profiler.hpp"

namespace mpiprof {
namespace {

constinit Interposed<int(void*)> real_dlclose{"dlclose"};

}  // namespace

std::uint64_t count_unloads() {
    std::uint64_t unloads = 0;
    dl_iterate_phdr(
        [](dl_phdr_info* object, std::size_t /*size*/, void* count) {
            *static_cast<std::uint64_t*>(count) = object->dlpi_subs;
            return 1;
        },
        &unloads);
    return unloads;
}

MPIPROF_INTERPOSER int dlclose(void* library) noexcept {
    expect_unloading();
    return real_dlclose(library);
}

}  // namespace mpiprof

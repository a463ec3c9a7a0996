// Where the marks of regions.h arrive, and with them those of MPI_Pcontrol.
#include <unistd.h>

#include "wrappers/inject/crash/interposed.hpp"
#include "wrappers/inject/regions/pausing.hpp"
#include "wrappers/inject/regions/regions.h"
#include "wrappers/inject/regions/thread_regions.hpp"

namespace mpiprof {
namespace {

constinit Interposed<std::size_t(int, char*, std::size_t)> real_confstr{"confstr"};

}  // namespace

MPIPROF_INTERPOSER std::size_t confstr(int name, char* text, std::size_t size) noexcept {
    switch (name) {
        case MPIPROF_MARK_BEGIN: begin_region({text, size}); return 0;
        case MPIPROF_MARK_END: end_region({text, size}); return 0;
        case MPIPROF_MARK_PAUSE: set_paused(true); return 0;
        case MPIPROF_MARK_RESUME: set_paused(false); return 0;
        default: return real_confstr(name, text, size);
    }
}

}  // namespace mpiprof

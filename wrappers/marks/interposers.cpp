// Where the program's marks arrive: the calls of regions.h, and MPI_Pcontrol in C and Fortran.
#include <unistd.h>

#include <cstdint>

#include "wrappers/crash/interposed.hpp"
#include "wrappers/marks/pausing.hpp"
#include "wrappers/marks/regions.h"
#include "wrappers/marks/thread_regions.hpp"
#include "wrappers/mpi_timing/next_definition.hpp"

namespace mpiprof {
namespace {

using Word = std::uintptr_t;

constinit Interposed<std::size_t(int, char*, std::size_t)> real_confstr{"confstr"};

/// Other tools give other levels a meaning, and take further arguments, so the call goes on to them.
template <class First, class... Rest>
int obey_and_pass_on(int level, const char* name, std::atomic<void*>& next, const void* caller, First first,
                     Rest... rest) {
    const int program_errno = errno;
    if (next == nullptr) next = find_definition(name, caller);
    if (level == 0) set_paused(true);
    errno = program_errno;
    const int result =
        next != nullptr ? reinterpret_cast<int (*)(First, ...)>(next.load())(first, rest...) : 0;
    if (level == 1) set_paused(false);
    errno = program_errno;
    return result;
}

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

MPIPROF_INTERPOSER int MPI_Pcontrol(int level, Word a, Word b, Word c, Word d, Word e) {
    static constinit std::atomic<void*> next{};
    return obey_and_pass_on(level, "MPI_Pcontrol", next, __builtin_return_address(0), level, a, b, c, d, e);
}

#define MPIPROF_INTERPOSE_PCONTROL(symbol)                                                    \
    MPIPROF_INTERPOSER void symbol(const int* level, Word a, Word b, Word c) {                \
        static constinit std::atomic<void*> next{};                                           \
        obey_and_pass_on(*level, #symbol, next, __builtin_return_address(0), level, a, b, c); \
    }

MPIPROF_INTERPOSE_PCONTROL(mpi_pcontrol_)
MPIPROF_INTERPOSE_PCONTROL(mpi_pcontrol_f08_)

}  // namespace mpiprof

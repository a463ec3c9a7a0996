// Defines each timed MPI function in its C and Fortran spellings, and passes the call on.
//
// No mpi.h is needed, so one build serves every MPI: each argument of these functions is an integer
// or a pointer, which the 64-bit Linux calling conventions pass as one word, in order. Passing on
// the most words that any of them takes passes on every real argument; the callee ignores the rest.
#include <atomic>

#include "wrappers/mpi_timing/call_table.hpp"
#include "wrappers/mpi_timing/next_definition.hpp"

namespace mpiprof {
namespace {

using Word = std::uintptr_t;

/// The frame of this thread's timed call. Calls below it are MPI's own, or a binding's. An address
/// rather than a flag, so that timing resumes after an error handler has jumped out of a call.
constinit thread_local Word timed_frame = 0;

template <class... Words>
[[gnu::always_inline]] inline Word pass_on(MpiFunction function, const char* name, std::atomic<void*>& next,
                                           const void* caller, Words... words) {
    void* target = next.load(std::memory_order_acquire);
    if (target == nullptr) next.store(target = next_definition(name, caller), std::memory_order_release);

    const auto frame = reinterpret_cast<Word>(__builtin_frame_address(0));
    const bool outermost = frame >= timed_frame;
    if (outermost) timed_frame = frame;
    const std::int64_t started_ns = outermost ? monotonic_ns() : 0;
    const Word result = reinterpret_cast<Word (*)(Words...)>(target)(words...);
    if (outermost) {
        timed_frame = 0;
        count_call(function, caller, started_ns);
    }
    return result;
}

}  // namespace

// Fortran's MPI_Rget_accumulate is the longest, with 14.
#define MPIPROF_INTERPOSE(symbol, function)                                                                 \
    extern "C" [[gnu::visibility("default")]] Word symbol(Word a, Word b, Word c, Word d, Word e, Word f,   \
                                                          Word g, Word h, Word i, Word j, Word k, Word l,   \
                                                          Word m, Word n) {                                 \
        static constinit std::atomic<void*> next{};                                                         \
        return pass_on(MpiFunction::function, #symbol, next, __builtin_return_address(0), a, b, c, d, e, f, \
                       g, h, i, j, k, l, m, n);                                                             \
    }

#define MPIPROF_INTERPOSE_BINDINGS(c_name, fortran_name)       \
    MPIPROF_INTERPOSE(MPI_##c_name, fortran_name)              \
    MPIPROF_INTERPOSE(mpi_##fortran_name##_, fortran_name)     \
    MPIPROF_INTERPOSE(mpi_##fortran_name##_f08_, fortran_name) \
    MPIPROF_INTERPOSE(mpi_##fortran_name##_f08ts_, fortran_name)

MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_INTERPOSE_BINDINGS)

}  // namespace mpiprof

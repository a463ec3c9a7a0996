#include "wrappers/inject/mpi/calls.hpp"

#include "wrappers/inject/crash/crash.hpp"
#include "wrappers/inject/mpi/running_mpi.hpp"
#include "wrappers/inject/regions/pausing.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/stack_walk.hpp"

namespace mpiprof {
namespace {

static_assert(std::ranges::max(mpi_argument_counts, {}, &ArgumentCount::in_fortran).in_fortran ==
              most_arguments);

constinit bool timing = false;

/// The frame of this thread's timed call. Calls below it are MPI's own, or a binding's. An address
/// rather than a flag, so that timing resumes after an error handler has jumped out of a call.
constinit thread_local Word timed_frame = 0;

/// It reads no word beyond the real arguments: a coroutine's stack may end right there.
[[gnu::always_inline]] inline Call take_call(unsigned number, const Word* in_registers,
                                             const Word* on_stack) {
    Call call{function_of_detour(number), detour_numbered(number)};
    const ArgumentCount counts = mpi_argument_counts[static_cast<std::size_t>(call.function)];
    const std::size_t count = call.detour.is_c ? counts.in_c : counts.in_fortran;
    std::copy_n(in_registers, register_arguments, call.arguments.begin());
    for (std::size_t i = register_arguments; i < count; ++i)
        call.arguments[i] = on_stack[i - register_arguments];
    return call;
}

/// Other tools give other levels a meaning, and take further arguments of any type.
template <class... Reals>
Word obey_pcontrol(const Call& call, Reals... reals) {
    const int level = call.integer(0);
    if (level == 0) set_paused(true);
    const Word result = call.run(reals...);
    if (level == 1) set_paused(false);
    return result;
}

Word abort_job(const Call& call) {
    note_mpi_abort(call.integer(1));
    return call.run();
}

[[gnu::noinline]] Word start_mpi(const Call& call) {
    const Word result = call.run();
    if (const auto library = RunningMpi::containing(call.detour.target))
        note_world_size(library->world_size());
    return result;
}

[[gnu::always_inline]] inline Word run_call(const Call& call) {
    switch (call.function) {
        case MpiFunction::Init:
        case MpiFunction::Init_thread: return start_mpi(call);
        case MpiFunction::Comm_spawn:
        case MpiFunction::Comm_spawn_multiple: return spawn_children(call);
        default: return call.run();
    }
}

}  // namespace

bool is_wanted(MpiFunction function) {
    using enum MpiFunction;
    return timing || function == Abort || function == Pcontrol || function == Comm_spawn ||
           function == Comm_spawn_multiple;
}

/// Where every detour leads. The floating-point registers are still as the caller left them.
extern "C" [[gnu::used]] Word mpiprof_pass_on(unsigned number, const Word* in_registers, const Word* on_stack,
                                              const void* return_address, double a, double b, double c,
                                              double d, double e, double f, double g, double h) {
    const Call call = take_call(number, in_registers, on_stack);
    if (call.function == MpiFunction::Pcontrol) return obey_pcontrol(call, a, b, c, d, e, f, g, h);
    if (call.function == MpiFunction::Abort) return abort_job(call);

    const auto frame = reinterpret_cast<Word>(__builtin_frame_address(0));
    if (!timing || frame < timed_frame) return run_call(call);
    timed_frame = frame;
    const MpiSite site = mpi_site(call.function, return_address);
    const std::int64_t started_ns = begin_call(site);
    const Word result = run_call(call);
    timed_frame = 0;
    end_call(site, started_ns);
    return result;
}

void prepare_calls() {
    prepare_spawning();
    timing = is_offered<MpiBlock>();
    if (!timing) return;
    start_call_table();
    // An error handler may have jumped out of the last call, and the time since then is not MPI's.
    add_hooks({.exits = [](int /*status*/) {
        if (timed_frame == 0 || borrows_memory()) return;
        if (outermost_frame_of(reinterpret_cast<Word>(&mpiprof_pass_on)) == 0) abandon_call();
    }});
}

}  // namespace mpiprof

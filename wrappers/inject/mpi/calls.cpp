#include "wrappers/inject/mpi/calls.hpp"

#include "wrappers/inject/crash/crash.hpp"
#include "wrappers/inject/mpi/observers.hpp"
#include "wrappers/inject/mpi/timing.hpp"
#include "wrappers/inject/regions/pausing.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/stack_walk.hpp"

namespace mpiprof {
namespace {

constinit bool timing = false;

/// The frame of this thread's timed call. Calls below it are MPI's own, or a binding's. An address
/// rather than a flag, so that timing resumes after an error handler has jumped out of a call.
constinit thread_local Word timed_frame = 0;

/// The same for the call whose arguments are read. Calls below it are MPI's own, or a callback's.
constinit thread_local Word observed_frame = 0;

/// It reads no word beyond the real arguments: a coroutine's stack may end right there.
[[gnu::always_inline]] inline Call take_call(unsigned number, const Word* in_registers,
                                             const Word* on_stack) {
    const MpiFunction function = function_of_detour(number);
    Call call{function, detour_numbered(number), signatures[static_cast<std::size_t>(function)]};
    const std::size_t count = call.detour.is_c ? call.signature.words_in_c : call.signature.words_in_fortran;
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

[[gnu::always_inline]] inline Word observe(Call& call) {
    using enum MpiKind;
    switch (call.signature.kind) {
        case other: return observe_other(call);
        case local: return observe_local(call);
        case init: return observe_init(call);
        case finalize: return observe_finalize(call);
        case send:
        case buffered_send: return observe_send(call);
        case receive: return observe_receive(call);
        case exchange: return observe_exchange(call);
        case probe: return observe_probe(call);
        case matched_receive: return observe_matched_receive(call);
        case start: return observe_start(call);
        case complete:
        case peek: return observe_completion(call);
        case put:
        case get:
        case fetch: return observe_one_sided(call);
        case destroy: return observe_free(call);
        default: return observe_collective(call);
    }
}

/// For a call inside the timed one, or that one itself.
[[gnu::always_inline]] inline Word run_inside(Call& call, Word frame) {
    if (call.signature.kind == MpiKind::init) return observe_init(call);
    if (!is_observed(call)) return run_unobserved(call);
    if (frame < observed_frame)
        return call.signature.freed || call.function == MpiFunction::Type_free ? observe_free(call)
                                                                               : run_unobserved(call);
    observed_frame = frame;
    const Word result = observe(call);
    observed_frame = 0;
    return result;
}

[[gnu::noinline]] Word run_nested(Call& call, Word frame) {
    const Word result = run_inside(call, frame);
    call_timer.go_on();
    return result;
}

/// Fortran has its error code elsewhere, but always passes a place for the answer.
bool is_failed_poll(const Call& call, Word result) {
    return call.signature.polls && (!call.detour.is_c || is_success(result)) && call.found_nothing();
}

}  // namespace

bool is_wanted(MpiFunction function) {
    using enum MpiFunction;
    return timing || function == Abort || function == Pcontrol || function == Comm_spawn ||
           function == Comm_spawn_multiple;
}

/// Where every detour leads. The floating-point registers are still as the caller left them.
extern "C" [[gnu::used]] Word mpiprof_pass_on(unsigned number, const Word* in_registers, const Word* on_stack,
                                              Word return_address, double a, double b, double c, double d,
                                              double e, double f, double g, double h) {
    Call call = take_call(number, in_registers, on_stack);
    if (call.function == MpiFunction::Pcontrol) return obey_pcontrol(call, a, b, c, d, e, f, g, h);
    if (call.function == MpiFunction::Abort) return abort_job(call);
    if (!timing) return run_unobserved(call);

    const auto frame = reinterpret_cast<Word>(__builtin_frame_address(0));
    if (frame < timed_frame || call.signature.kind == MpiKind::local) return run_nested(call, frame);
    timed_frame = frame;
    observed_frame = 0;
    call_timer.begin(mpi_site(call.function, return_address), call.signature.polls);
    const Word result = run_inside(call, frame);
    call_timer.end(is_failed_poll(call, result));
    timed_frame = 0;
    return result;
}

void prepare_calls() {
    prepare_spawning();
    timing = is_offered<MpiBlock>();
    if (!timing) return;
    start_timing();
    start_observers();
    // An error handler may have jumped out of the last call, and the time since then is not MPI's.
    add_hooks({.exits = [](int /*status*/) {
        if (timed_frame == 0 || borrows_memory()) return;
        if (outermost_frame_of(reinterpret_cast<Word>(&mpiprof_pass_on)) == 0) call_timer.abandon();
    }});
}

}  // namespace mpiprof

#include "wrappers/inject/mpi/calls.hpp"

#include "wrappers/inject/crash/crash.hpp"
#include "wrappers/inject/mpi/observers.hpp"
#include "wrappers/inject/mpi/python_lines.hpp"
#include "wrappers/inject/mpi/timing.hpp"
#include "wrappers/inject/probes/return_stubs.hpp"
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

/// As a detour hands a call over.
struct DetourFrame {
    unsigned number;
    const Word* in_registers;
    const Word* on_stack;
};

/// It reads no word beyond the real arguments: a coroutine's stack may end right there.
[[gnu::always_inline]] inline Call take_call(const DetourFrame& frame, MpiFunction function, Detour detour) {
    const Signature& signature = signatures[static_cast<std::size_t>(function)];
    const std::size_t count = detour.is_c ? signature.words_in_c : signature.words_in_fortran;
    const auto word = [&](std::size_t i) {
        return i < register_arguments ? frame.in_registers[i]
               : i < count            ? frame.on_stack[i - register_arguments]
                                      : 0;
    };
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return Call{function, detour, signature, {word(I)...}};
    }
    (std::make_index_sequence<most_arguments>{});
}

Call take_call(const DetourFrame& frame) {
    return take_call(frame, function_of_detour(frame.number), detour_numbered(frame.number));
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

constexpr Observer* observer_of(MpiKind kind) {
    using enum MpiKind;
    switch (kind) {
        case other: return observe_other;
        case local: return observe_local;
        case init: return observe_init;
        case finalize: return observe_finalize;
        case send:
        case buffered_send: return observe_send;
        case receive: return observe_receive;
        case exchange: return observe_exchange;
        case probe: return observe_probe;
        case matched_receive: return observe_matched_receive;
        case start: return observe_start;
        case complete:
        case peek: return observe_completion;
        case put:
        case get:
        case fetch: return observe_one_sided;
        case destroy: return observe_free;
        default: return observe_collective;
    }
}

/// For the timed call, or one inside it.
Word run_inside(Call& call, Word frame) {
    if (call.signature.kind == MpiKind::init) return observe_init(call);
    if (!call.detour.is_of_library || !is_observing) return run_unobserved(call);
    if (frame < observed_frame) {
        const bool frees = call.signature.freed || call.function == MpiFunction::Type_free;
        return frees ? observe_free(call) : run_unobserved(call);
    }
    observed_frame = frame;
    const Word result = observer_of(call.signature.kind)(call);
    observed_frame = 0;
    return result;
}

/// Fortran has its error code elsewhere, but always passes a place for the answer.
bool is_failed_poll(const Call& call, Word result) {
    return call.signature.polls && (!call.detour.is_c || is_success(result)) && call.found_nothing();
}

template <class Run>
[[gnu::always_inline]] inline Word run_timed(const Call& call, Word frame, Word return_address, Run run) {
    timed_frame = frame;
    call_timer.begin(mpi_site(call.function, true_return_address(return_address)), call.signature.polls);
    const Word result = run();
    const bool has_failed = is_failed_poll(call, result);
    call_timer.end(has_failed);
    if (!has_failed && mpi4py_code.contains(return_address)) [[unlikely]]
        note_python_line();
    timed_frame = 0;
    return result;
}

// The floating-point registers are still as the caller left them.
using Handler = Word(unsigned number, const Word* in_registers, const Word* on_stack, Word return_address,
                     double, double, double, double, double, double, double, double);

template <class... Reals>
[[gnu::noinline]] Word handle_any(unsigned number, const Word* in_registers, const Word* on_stack,
                                  Word return_address, Reals... reals) {
    Call call = take_call({number, in_registers, on_stack});
    if (call.function == MpiFunction::Pcontrol) return obey_pcontrol(call, reals...);
    if (call.function == MpiFunction::Abort) return abort_job(call);
    if (!timing) return run_unobserved(call);

    const auto frame = reinterpret_cast<Word>(in_registers);
    if (frame < timed_frame || call.signature.kind == MpiKind::local) {
        const Word result = run_inside(call, frame);
        call_timer.go_on();
        return result;
    }
    observed_frame = 0;
    return run_timed(call, frame, return_address, [&] { return run_inside(call, frame); });
}

/// The same for the usual case of one function of the library. All is inlined, so that the compiler can work
/// the function's signature in.
template <MpiFunction Function, class... Reals>
[[gnu::flatten]] Word handle_frequent(unsigned number, const Word* in_registers, const Word* on_stack,
                                      Word return_address, Reals... /*reals*/) {
    const auto frame = reinterpret_cast<Word>(in_registers);
    if (frame < timed_frame || !is_observing)
        return handle_any(number, in_registers, on_stack, return_address);
    const Detour& detour = detour_numbered(number);
    Call call = take_call({number, in_registers, on_stack}, Function,
                          {.target = detour.target, .is_c = true, .is_large = detour.is_large});
    return run_timed(call, frame, return_address, [&] {
        constexpr Observer* observe = observer_of(kind_of(Function));
        observed_frame = frame;
        const Word result = observe(call);
        observed_frame = 0;
        return result;
    });
}

template <MpiFunction... Frequent>
constexpr auto handlers_for() {
    std::array<Handler*, mpi_function_names.size()> handlers{};
    handlers.fill(handle_any);
    ((handlers[static_cast<std::size_t>(Frequent)] = handle_frequent<Frequent>), ...);
    return handlers;
}

/// These calls can take under a microsecond, and programs make millions of them.
constexpr auto library_handlers =
    handlers_for<MpiFunction::Send, MpiFunction::Recv, MpiFunction::Test, MpiFunction::Iprobe>();

}  // namespace

bool is_wanted(MpiFunction function) {
    using enum MpiFunction;
    return timing || function == Abort || function == Pcontrol || function == Comm_spawn ||
           function == Comm_spawn_multiple;
}

/// Where every detour leads.
extern "C" [[gnu::used]] Word mpiprof_pass_on(unsigned number, const Word* in_registers, const Word* on_stack,
                                              Word return_address, double a, double b, double c, double d,
                                              double e, double f, double g, double h) {
    Handler* const handler = detour_numbered(number).is_of_library
                                 ? library_handlers[static_cast<std::size_t>(function_of_detour(number))]
                                 : static_cast<Handler*>(handle_any);
    return handler(number, in_registers, on_stack, return_address, a, b, c, d, e, f, g, h);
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
        if (outermost_frame_of(detour_code_of(function_of_site(call_timer.site()))) == 0)
            call_timer.abandon();
    }});
}

}  // namespace mpiprof

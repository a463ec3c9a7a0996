#include "wrappers/inject/runtime/stack_walk.hpp"

#include <unistd.h>
#include <unwind.h>

#include <csetjmp>

#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/inject/runtime/machine.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/signals.hpp"

namespace mpiprof {
namespace {

/// More than any signal handler nests.
constexpr int nearby_frames = 200;

/// A damaged stack may be a circle, and an unlimited one may hold billions of frames.
constexpr std::int64_t longest_walk_ns = 1'000'000'000;
constexpr std::size_t frames_between_clocks = 4096;

/// Calls `visit` for each frame until it returns false.
template <class Visit>
void for_each_frame(Visit visit) {
    const auto step = [](_Unwind_Context* frame, void* closure) {
        return (*static_cast<Visit*>(closure))(frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
    };
    // The unwinder may take the loader's lock, whose holder may never let go.
    run_guarded([&] { _Unwind_Backtrace(step, &visit); }, longest_walk_ns);
}

/// The unwinder aborts on tables that it cannot read.
constexpr SignalMask faults = mask_of(SIGSEGV) | mask_of(SIGBUS) | mask_of(SIGABRT);

constexpr int watchdog_signal = SIGSEGV;
constexpr std::int64_t longest_spin_ns = 2 * second_ns;

struct Guard {
    sigjmp_buf way_out;
    std::int64_t first_alarm_cpu_ns = 0;
};

constinit thread_local Guard* volatile current_guard = nullptr;
constinit char watchdog_tag = 0;

void start_watchdog(ThreadTimer& watchdog, std::int64_t patience_ns) {
    if (patience_ns == 0 || under_valgrind() || !is_intercepted(watchdog_signal)) return;
    watchdog.start(
        {this_thread(), CLOCK_MONOTONIC, watchdog_signal, &watchdog_tag, patience_ns, patience_ns});
}

/// Work that is merely slow, on a busy machine or file system, must go on: it may hold the loader's lock.
bool is_stuck(Guard& guard, const ucontext_t& context) {
    const std::int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (guard.first_alarm_cpu_ns == 0) guard.first_alarm_cpu_ns = cpu_ns;
    return machine::is_waiting(context.uc_mcontext) || cpu_ns - guard.first_alarm_cpu_ns > longest_spin_ns;
}

/// Inside other guarded work, whose mask and watchdog serve. It makes no system call unless it fails.
bool run_nested(void (*work)(void*), void* argument) {
    Guard* const outer = current_guard;
    Guard guard;
    if (sigsetjmp(guard.way_out, 0) != 0) {
        current_guard = outer;
        change_mask(SIG_UNBLOCK, faults);
        return false;
    }
    current_guard = &guard;
    work(argument);
    current_guard = outer;
    return true;
}

}  // namespace

void add_callers(std::uintptr_t interrupted, WalkedStack& stack) {
    const std::int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + longest_walk_ns;
    bool arrived = interrupted == 0;
    std::size_t steps = 0;
    for_each_frame([&](_Unwind_Context* frame) {
        int is_exact = 0;
        const std::uintptr_t address = _Unwind_GetIPInfo(frame, &is_exact);
        stack.complete = arrived && address == 0;
        if (arrived && address != 0) stack.add({address, is_exact == 0});
        arrived = arrived || (is_exact != 0 && address == interrupted);
        return address != 0 &&
               (++steps % frames_between_clocks != 0 || clock_ns(CLOCK_MONOTONIC) < deadline_ns);
    });
}

/// No table describes the address that the call has reached. The unwinder reads the interrupted state from
/// the signal's context, so it is shown the moment before the call.
void add_wild_caller(mcontext_t& state, WalkedStack& stack) {
    static constinit mcontext_t original{};  // too large for a small signal stack; one thread walks
    original = state;
    bool undone = false;
    run_guarded([&] { undone = machine::undo_call(state); });
    if (undone) {
        stack.add({machine::instruction_pointer(state), false});
        add_callers(machine::instruction_pointer(state), stack);
    }
    state = original;
}

std::uintptr_t outermost_frame_of(std::uintptr_t function) {
    std::uintptr_t top = 0;
    bool callee_matched = false;
    int steps = 0;
    for_each_frame([&](_Unwind_Context* frame) {
        // What the unwinder calls a frame's CFA is the top of its callee's frame.
        if (callee_matched) top = _Unwind_GetCFA(frame);
        callee_matched = _Unwind_GetRegionStart(frame) == function;
        return ++steps < nearby_frames;
    });
    return top;
}

bool run_guarded(void (*work)(void*), void* argument, std::int64_t patience_ns) {
    if (current_guard != nullptr) return run_nested(work, argument);
    const SignalsBlocked blocked;
    // A signal that the program has raised for later must not end the work.
    SignalMask pending = 0;
    system_call(SYS_rt_sigpending, &pending, sizeof pending);
    ThreadTimer watchdog;
    if ((pending & mask_of(watchdog_signal)) == 0) start_watchdog(watchdog, patience_ns);

    Guard guard;
    volatile bool finished = false;
    if (sigsetjmp(guard.way_out, 0) == 0) {
        current_guard = &guard;
        change_mask(SIG_UNBLOCK, faults & ~pending);
        work(argument);
        finished = true;
    }
    current_guard = nullptr;
    watchdog.stop();
    return finished;
}

std::optional<std::uint8_t> peek(std::uintptr_t address) {
    std::optional<std::uint8_t> byte;
    run_guarded([&] { byte = std::uint8_t{*reinterpret_cast<const volatile std::uint8_t*>(address)}; });
    return byte;
}

bool guard_takes(const siginfo_t& info, ucontext_t& context) {
    Guard* const guard = current_guard;
    if (ThreadTimer::sent(info, &watchdog_tag)) {
        if (guard == nullptr || !is_stuck(*guard, context)) return true;
    } else if (guard == nullptr) {
        return false;
    } else if (info.si_code <= 0 && (info.si_code != SI_TKILL || info.si_pid != getpid())) {
        // It was sent to the program, which gets it after the work.
        change_mask(SIG_BLOCK, mask_of(info.si_signo));
        interrupted_mask(context) |= mask_of(info.si_signo);
        queue_again(info);
        return true;
    }
    siglongjmp(guard->way_out, 1);
}

}  // namespace mpiprof

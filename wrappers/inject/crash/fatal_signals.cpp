// The handler that stands in front of the program's. It writes nothing until death is certain: garbage
// collectors and language runtimes take these signals by the thousand, and live.
#include <cerrno>
#include <cstdlib>

#include "wrappers/inject/crash/fault_guard.hpp"
#include "wrappers/inject/crash/interposed.hpp"
#include "wrappers/inject/crash/last_words.hpp"
#include "wrappers/inject/crash/profiler_hooks.hpp"
#include "wrappers/inject/crash/redelivery.hpp"
#include "wrappers/inject/crash/signal_stacks.hpp"
#include "wrappers/inject/crash/stack_walk.hpp"

namespace mpiprof {
namespace {

/// The least that the kernel pushes to enter a handler.
constexpr std::uintptr_t signal_frame_size = 1024;

/// A backtrace handler prints, restores the default and raises the signal again. That second signal comes
/// once the handler has returned, at the same place, but no longer tells of the fault.
constinit thread_local Delivery last_handled;

Delivery first_cause(const Delivery& fatal) {
    if (const Delivery* unfinished = unfinished_delivery()) return *unfinished;
    Delivery earlier = last_handled;
    earlier.context = fatal.context;
    const bool is_repeat = earlier.signal == fatal.signal && earlier.stack_pointer == fatal.stack_pointer &&
                           earlier.instruction_pointer == fatal.instruction_pointer;
    return is_repeat ? earlier : fatal;
}

/// Without the recorder's stack, the kernel would have found no room for the handler, and killed.
bool handler_is_unreachable(const Disposition& disposition, const Delivery& delivery) {
    if (delivery.signal != SIGSEGV || !delivery.is_fault()) return false;
    if (disposition.on_alternate_stack && is_program_stack(delivery.context->uc_stack)) return false;
    const std::uintptr_t frame = delivery.stack_pointer - signal_frame_size;
    return delivery.address >= frame && !peek(frame);
}

/// abort() kills even where the handler returns, and by a way inside libc that cannot be intercepted.
bool comes_from_abort(const Delivery& delivery) {
    return delivery.signal == SIGABRT && outermost_frame_of(reinterpret_cast<std::uintptr_t>(&abort)) != 0;
}

bool will_fault_again(const Delivery& delivery) {
    const bool is_asynchronous = delivery.signal == SIGBUS && delivery.code == BUS_MCEERR_AO;
    return delivery.is_fault() && delivery.code != SI_KERNEL && !is_asynchronous;
}

/// The process dies as the handler returns, so its core dump shows the original state and signal.
void die_on_return(const Delivery& delivery, siginfo_t* info) {
    stop_intercepting(delivery.signal);
    // valgrind resumes with stale registers, and takes a queued fault for one of its own.
    if (will_fault_again(delivery) && !under_valgrind()) return;
    change_mask(SIG_BLOCK, mask_of(delivery.signal));
    interrupted_mask(*delivery.context) &= ~mask_of(delivery.signal);
    if (under_valgrind() || !queue_again(*info)) raise(delivery.signal);
}

void take_leave(const Delivery& fatal) {
    record_signal(first_cause(fatal));
    announce_death();
}

void on_crash_signal(int signal, siginfo_t* info, void* interrupted) {
    ucontext_t& context = *static_cast<ucontext_t*>(interrupted);
    if (guard_takes(*info, context)) return;
    if (is_redelivered()) change_mask(SIG_SETMASK, finish_redelivery(*info, context));
    const int program_errno = errno;
    const Delivery delivery = describe_delivery(signal, *info, context);
    const Disposition disposition = program_disposition(signal);
    if (disposition.handler == nullptr || handler_is_unreachable(disposition, delivery)) {
        take_leave(delivery);
        die_on_return(delivery, info);
        return;
    }
    errno = program_errno;
    if (redeliver_for_program(disposition.on_alternate_stack, *info, context)) return;
    if (disposition.once) forget_program_handler(signal);
    run_program_handler(disposition.handler, delivery, info);
    last_handled = program_disposition(signal).handler == nullptr ? delivery : Delivery{};
    if (comes_from_abort(delivery)) take_leave(delivery);
}

[[gnu::constructor]] void watch_for_crashes(int /*count*/, char** /*arguments*/, char** environment) {
    const KeptErrno kept;
    find_signal_functions();
    find_thread_functions();
    if (mpiprof_process_begins != nullptr) mpiprof_process_begins();
    if (!prepare_last_words(environment)) return;
    provide_signal_stacks();
    intercept_crash_signals(on_crash_signal);
}

}  // namespace
}  // namespace mpiprof

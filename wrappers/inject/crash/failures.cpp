// The handler that stands in front of the program's. It writes nothing until death is certain: garbage
// collectors and language runtimes take these signals by the thousand, and live.
#include <cerrno>
#include <cstdlib>

#include "wrappers/inject/crash/crash.hpp"
#include "wrappers/inject/runtime/guard.hpp"
#include "wrappers/inject/runtime/interposed.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/stack_walk.hpp"
#include "wrappers/inject/runtime/threads.hpp"

extern "C" [[gnu::weak, gnu::visibility("default")]] int PMPI_Init(int*, char***);

namespace mpiprof {
namespace {

/// The least that the kernel pushes to enter a handler.
constexpr std::uintptr_t signal_frame_size = 1024;

/// A backtrace handler prints, restores the default and raises the signal again. That second signal comes
/// once the handler has returned, at the same place, but no longer describes the fault.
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

/// A launcher may answer a failure by killing every process of the job, mpiprof-rank too.
void save_measurements() {
    RankCall{rank_link(), RankRequest::save}.finish_in_time();
}

void record_death(const Delivery& fatal) {
    record_signal(first_cause(fatal));
    save_measurements();
}

void handle_crash_signal(int signal, siginfo_t* info, void* interrupted) {
    ucontext_t& context = *static_cast<ucontext_t*>(interrupted);
    const int program_errno = errno;
    const Delivery delivery = describe_delivery(signal, *info, context);
    const Disposition disposition = program_disposition(signal);
    if (disposition.handler == nullptr || handler_is_unreachable(disposition, delivery)) {
        record_death(delivery);
        die_on_return(delivery, info);
        return;
    }
    errno = program_errno;
    if (redeliver_for_program(disposition.on_alternate_stack, *info, context)) return;
    if (disposition.once) forget_program_handler(signal);
    run_program_handler(disposition.handler, delivery, info);
    last_handled = program_disposition(signal).handler == nullptr ? delivery : Delivery{};
    if (comes_from_abort(delivery)) record_death(delivery);
}

void note_exit(int status) {
    if (const Delivery* unfinished = unfinished_delivery()) return record_signal(*unfinished);
    // The tools in a job script often fail on purpose, and their stacks interest nobody.
    const bool uses_mpi = PMPI_Init != nullptr;
    if (status != 0 && uses_mpi && is_first_process()) record_exit("exit", status & UINT8_MAX);
}

}  // namespace

void start_crash_recorder() {
    intercept_crash_signals(handle_crash_signal);
    add_hooks({.exits = note_exit});
}

void note_mpi_abort(int code) {
    const Delivery* const unfinished = unfinished_delivery();
    unfinished != nullptr ? record_signal(*unfinished) : record_exit("mpi-abort", code);
    save_measurements();
}

}  // namespace mpiprof

#include "wrappers/inject/crash/redelivery.hpp"

#include "wrappers/inject/crash/machine.hpp"

namespace mpiprof {
namespace {

struct FirstDelivery {
    bool is_open = false;
    siginfo_t info{};
    stack_t alternate_stack{};
    SignalMask interrupted_mask = 0;
    SignalMask handler_mask = 0;
};

constinit thread_local FirstDelivery first_delivery;

bool is_fault(const siginfo_t& info) {
    constexpr SignalMask faults =
        mask_of(SIGILL) | mask_of(SIGTRAP) | mask_of(SIGBUS) | mask_of(SIGFPE) | mask_of(SIGSEGV);
    return info.si_code > 0 && (mask_of(info.si_signo) & faults) != 0;
}

/// The return from a handler sets the stack that its context names, where the kernel then allows that.
void switch_alternate_stack(const stack_t& stack, ucontext_t& context) {
    context.uc_stack = stack;
    context.uc_stack.ss_flags &= ~SS_ONSTACK;
    machine::set_alternate_stack(context.uc_stack);
}

}  // namespace

bool redeliver_on(const stack_t& stack, const siginfo_t& info, ucontext_t& context) {
    const SignalMask handler_mask = change_mask(SIG_SETMASK, all_signals);
    // qemu takes a queued fault for one of its own, so a fault travels as a signal that was sent.
    siginfo_t sent = info;
    if (is_fault(info)) sent.si_code = SI_QUEUE;
    if (!queue_again(sent)) {
        change_mask(SIG_SETMASK, handler_mask);
        return false;
    }
    first_delivery = {true, info, context.uc_stack, interrupted_mask(context), handler_mask};
    interrupted_mask(context) = all_signals & ~mask_of(info.si_signo);
    switch_alternate_stack(stack, context);
    return true;
}

bool is_redelivered() {
    return first_delivery.is_open;
}

SignalMask finish_redelivery(siginfo_t& info, ucontext_t& context) {
    change_mask(SIG_SETMASK, all_signals);
    first_delivery.is_open = false;
    if (is_fault(first_delivery.info)) info = first_delivery.info;
    interrupted_mask(context) = first_delivery.interrupted_mask;
    switch_alternate_stack(first_delivery.alternate_stack, context);
    return first_delivery.handler_mask;
}

}  // namespace mpiprof

#include "wrappers/inject/runtime/guard.hpp"

#include <array>
#include <csetjmp>

#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/inject/runtime/signals.hpp"

namespace mpiprof {
namespace {

constexpr SignalMask faults = mask_of(SIGSEGV) | mask_of(SIGBUS);

/// A SIGSEGV and a SIGBUS that were sent to the program. It gets them after the work.
using HeldSignals = std::array<siginfo_t, 2>;

constinit thread_local sigjmp_buf* volatile way_out = nullptr;
constinit thread_local HeldSignals* volatile held_signals = nullptr;

bool run_with_way_out(void (*work)(void*), void* argument) {
    sigjmp_buf* const outer = way_out;
    sigjmp_buf here;
    if (sigsetjmp(here, 0) != 0) {
        way_out = outer;
        change_mask(SIG_UNBLOCK, faults);  // the handler did not return
        return false;
    }
    way_out = &here;
    work(argument);
    way_out = outer;
    return true;
}

}  // namespace

bool run_guarded(void (*work)(void*), void* argument) {
    if (way_out != nullptr) return run_with_way_out(work, argument);
    const SignalsBlocked blocked;
    return run_guarded_in_handler(work, argument);
}

bool run_guarded_in_handler(void (*work)(void*), void* argument) {
    if (!is_intercepted(SIGSEGV) || !is_intercepted(SIGBUS)) return false;
    HeldSignals held{};
    held_signals = &held;
    change_mask(SIG_UNBLOCK, faults);
    const bool finished = run_with_way_out(work, argument);
    change_mask(SIG_BLOCK, faults);
    held_signals = nullptr;
    for (const siginfo_t& info : held) {
        if (info.si_signo != 0) queue_again(info);
    }
    return finished;
}

std::optional<std::uint8_t> peek(std::uintptr_t address) {
    std::optional<std::uint8_t> byte;
    run_guarded([&] { byte = std::uint8_t{*reinterpret_cast<const volatile std::uint8_t*>(address)}; });
    return byte;
}

bool guard_takes(const siginfo_t& info) {
    if (held_signals == nullptr || (mask_of(info.si_signo) & faults) == 0) return false;
    if (info.si_code > 0) {
        if (way_out == nullptr) return false;
        siglongjmp(*way_out, 1);
    }
    (*held_signals)[info.si_signo == SIGSEGV ? 0 : 1] = info;
    return true;
}

}  // namespace mpiprof

// Moves a signal that is being handled to another stack. Only the kernel can build a signal's frame, so the
// handler changes the alternate stack, sends the signal again, and returns. No other signal and no
// instruction of the program comes between the two deliveries.
#pragma once

#include <ucontext.h>

#include <csignal>

#include "wrappers/inject/crash/kernel_signals.hpp"

namespace mpiprof {

/// After true, the handler must return at once. A disabled `stack` means the one that was interrupted.
bool redeliver_on(const stack_t& stack, const siginfo_t& info, ucontext_t& context);

bool is_redelivered();

/// In the second delivery: restores `info`, and the interrupted code's mask and alternate stack. Returns the
/// mask that the first handler had. Signals stay blocked.
SignalMask finish_redelivery(siginfo_t& info, ucontext_t& context);

}  // namespace mpiprof

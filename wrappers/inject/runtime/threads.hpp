// Follows the program's threads, and gives each a small stack for signal handlers. No handler can run on a
// stack that has overflowed, and a profiler's needs more room than a small thread has. The program does not
// see that stack, and an alternate stack of its own takes its place.
//
// Only the kernel can build a signal's frame. So to move a signal to another stack, its handler changes the
// alternate stack, sends the signal again, and returns. No other signal and no instruction of the program
// comes between the two deliveries.
#pragma once

#include <ucontext.h>

#include <csignal>

#include "wrappers/inject/runtime/interposed.hpp"
#include "wrappers/inject/runtime/kernel_signals.hpp"

namespace mpiprof {

/// Comes first, also outside a run.
void find_thread_functions();

/// For the calling thread, and for all that start later.
void provide_signal_stacks();

/// The address of the function that the calling thread was started with; 0 for the first thread.
std::uintptr_t thread_routine();

/// Makes sure of the thread_ends hooks, also in a thread that did not come through pthread_create.
void expect_thread_end();

/// From now on, also follows the threads of a library that binds to libc itself, past the interposers.
void follow_hidden_threads();

/// For the handler of the reserved signal: calls `work` where it has room, on the runtime's signal stack.
/// The signal may have to come a second time for that, or be dropped.
void run_on_signal_stack(void (*work)(const siginfo_t&, ucontext_t&), siginfo_t* info, ucontext_t* context);

/// Whether this thread's alternate stack is one that the program has set.
bool is_program_stack(const stack_t& stack);

/// For a handler: false where it runs on an alternate stack that a second signal's frame might overflow.
bool has_room_for_signal(const ucontext_t& context);

/// For a handler that stands in front of the program's. Where the kernel has left the stack on which that one
/// would have run, this sends the signal there; after true, the handler must return at once.
bool redeliver_for_program(bool wants_alternate_stack, const siginfo_t& info, ucontext_t& context);

bool is_redelivered();

/// In the second delivery: restores `info`, and the interrupted code's mask and alternate stack. Returns the
/// mask that the first handler had. Signals stay blocked.
SignalMask finish_redelivery(siginfo_t& info, ucontext_t& context);

}  // namespace mpiprof

// Gives each thread a small stack for signal handlers, since none can run on a stack that has overflowed,
// and a profiler's needs more room than a small thread has. The program does not see it, and its own takes
// its place.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace mpiprof {

/// Comes first, also outside a run.
void find_thread_functions();

/// For the calling thread, and for all that start later.
void provide_signal_stacks();

/// Whether this thread's alternate stack is one that the program has set.
bool is_program_stack(const stack_t& stack);

/// For a handler that stands in front of the program's. Where the kernel has left the stack on which that one
/// would have run, this sends the signal there; after true, the handler must return at once.
bool redeliver_for_program(bool wants_alternate_stack, const siginfo_t& info, ucontext_t& context);

}  // namespace mpiprof

// Gives each thread a small stack for signal handlers, since none can run on a stack that has overflowed,
// and a profiler's needs more room than a small thread has. The program does not see it, and its own takes
// its place.
#pragma once

#include <csignal>

namespace mpiprof {

/// Comes first, also outside a run.
void find_thread_functions();

/// For the calling thread, and for all that start later.
void provide_signal_stacks();

/// Whether this thread's alternate stack is one that the program has set.
bool is_program_stack(const stack_t& stack);

bool lies_on(const stack_t& stack, const void* address);

}  // namespace mpiprof

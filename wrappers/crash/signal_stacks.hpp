// Gives each thread a stack for signal handlers, since none can run on a stack that has overflowed.
// The program does not see it, and its own takes its place.
#pragma once

#include <csignal>

namespace mpiprof {

/// For the calling thread, and for all that start later.
void provide_signal_stacks();

/// Whether this thread's alternate stack is one that the program has set.
bool is_program_stack(const stack_t& stack);

}  // namespace mpiprof

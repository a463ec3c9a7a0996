// Keeps the recorder's handler in the kernel for the five signals of a crash, while the program sets and
// sees its own as if it were alone. Open MPI, for one, installs its handler only where it finds none.
#pragma once

#include <csignal>

namespace mpiprof {

using SignalHandler = void (*)(int, siginfo_t*, void*);

/// What the program believes to be installed.
struct Disposition {
    SignalHandler handler = nullptr;  ///< null for the default action
    bool on_alternate_stack = false;
    bool once = false;
};

/// Comes first, also outside a run.
void find_signal_functions();

/// From now on `recorder` gets those signals, unless the program ignores them.
void intercept_crash_signals(SignalHandler recorder);

/// False where the program ignores the signal, or has got a handler past the interposers.
bool is_intercepted(int signal);

Disposition program_disposition(int signal);

/// What the kernel does on entering a handler that was installed with SA_RESETHAND.
void forget_program_handler(int signal);

/// Lets the signal kill the process.
void stop_intercepting(int signal);

}  // namespace mpiprof

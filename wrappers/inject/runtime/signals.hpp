// The runtime's signal handlers stay in the kernel, while the program sets and sees its own as if it were
// alone. Open MPI, for one, installs its handler only where it finds none.
#pragma once

#include <ucontext.h>

#include <csignal>

#include "wrappers/inject/runtime/interposed.hpp"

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

/// From now on `handler` gets the five signals of a crash, unless the program ignores them.
void intercept_crash_signals(SignalHandler handler);

/// Takes one real-time signal for a user's timers. Its handler runs with all signals blocked. A program that
/// blocks all signals leaves this one open, and does not notice.
///
/// A program that needs it blocked, because it uses that very signal, gets it back. Each thread then calls
/// `stop_timer` once, perhaps in a handler.
void reserve_signal(int number, SignalHandler handler, void (*stop_timer)());

/// From then on, no timer may be started.
bool is_signal_given_back();

/// For that handler, once that is so.
void give_signal_back(ucontext_t& context);

/// For that handler, where none of those timers sent the signal: does what the program has asked for.
void pass_to_program(siginfo_t* info, ucontext_t* context);

/// False where the program ignores the signal, or has got a handler past the interposers.
bool is_intercepted(int signal);

Disposition program_disposition(int signal);

/// What the kernel does on entering a handler that was installed with SA_RESETHAND.
void forget_program_handler(int signal);

/// Lets the signal kill the process.
void stop_intercepting(int signal);

}  // namespace mpiprof

// What the crash recorder and a profiler inside the process do for one another. The recorder is always
// there and owns threads and faults; each side finds the other's functions only where it is loaded.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#define MPIPROF_HOOK extern "C" [[gnu::weak, gnu::visibility("default")]]

// The profiler's.

/// As early as the recorder itself starts, which may be before libc does.
MPIPROF_HOOK void mpiprof_process_begins();

/// In each thread but the first, once it has its signal stack. This may be inside a signal handler.
MPIPROF_HOOK void mpiprof_thread_begins();

/// In each thread that ends before the process does.
MPIPROF_HOOK void mpiprof_thread_ends();

MPIPROF_HOOK void mpiprof_before_death();

// The recorder's.

/// run_guarded of fault_guard.hpp.
MPIPROF_HOOK bool mpiprof_run_guarded(void (*work)(void*), void* argument, std::int64_t patience_ns);

/// For a handler that has SA_ONSTACK and blocks all signals: calls `work` where it has room, on the
/// recorder's signal stack. The signal may have to come a second time for that, or be dropped.
MPIPROF_HOOK void mpiprof_run_on_signal_stack(void (*work)(const siginfo_t&, ucontext_t&), siginfo_t* info,
                                              ucontext_t* context);

/// For a handler in a thread that did not come through pthread_create: makes up for that.
MPIPROF_HOOK void mpiprof_adopt_thread(ucontext_t* context);

// Profiles this process. Timers signal each thread, gperftools walks the stack, and the samples gather in a
// part. A part is saved on a timer, and before whatever would lose it or change its addresses' meaning.
// No wait in here is endless, so no thread that is stuck can keep the process from ending.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace mpiprof {

/// False where mpiprof-rank did not ask for a profile, or gperftools does not load.
bool load_profiler();

/// Once the sample signal has its handler.
void start_profiling();

/// False in a child of vfork, which borrows its parent's memory. All that follows does nothing there.
bool is_profiled_process();

void take_sample(const siginfo_t& info, ucontext_t& context);

/// Around an exec, which may fail.
void suspend_profiling();
void resume_profiling();

/// Around a call that may unload a library. A part lists the libraries that are loaded at its end. That
/// holds for all of its samples only if none was unloaded meanwhile, since the next library takes the free
/// addresses. So such moments get a short part of their own.
void begin_unloading();
void end_unloading();

/// Around a call that only a process with one thread may make. Restart it where the first returned true.
bool stop_own_thread();
void restart_own_thread();

/// Before the last part, where the process is sound enough to ask the loader.
void count_unloads();

/// The process ends. Returns once the last part is written, by this thread or another.
void finish_profiling();

}  // namespace mpiprof

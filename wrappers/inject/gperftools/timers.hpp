// Each thread has a timer on its own CPU clock, whose signal goes to that thread alone. One timer for the
// process would hand the time of a thread that blocks the signal to whichever thread does not.
#pragma once

#include <csignal>
#include <cstdint>

#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {

/// A real-time signal that programs do not use, which leaves SIGPROF to their own profilers.
inline constexpr int sample_signal = 60;

/// Reads gperftools' variables CPUPROFILE_FREQUENCY and CPUPROFILE_REALTIME.
/// `gperftools` is a handle for dlsym: before glibc 2.34 it may be all that has libpthread.
void prepare_timers(void* gperftools);

/// Starts this thread's timer and the profiler's own thread.
void start_timers(SampleBlock& block);

/// In the child of a fork, which has none of them.
void forget_timers();

void start_thread_timer();
void stop_thread_timer();

/// The profiler's own thread looks for threads without a timer: those that began before the profiler, or past
/// pthread_create, as in a plug-in that was loaded with RTLD_DEEPBIND. Each gets a signal as soon as it runs,
/// the invitation to start its timer. stop_own_thread returns false where there was none.
void start_own_thread();
bool stop_own_thread();

bool is_sample(const siginfo_t& info);
bool is_invitation(const siginfo_t& info);

/// The CPU time that a sample accounts for.
std::int64_t reached_ns(const siginfo_t& sample);

/// Tells mpiprof-rank the CPU time that the timers should have reached.
void note_cpu_time();

}  // namespace mpiprof

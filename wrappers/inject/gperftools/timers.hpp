// Each thread has a timer on its own CPU clock, whose signal goes to that thread alone. One timer for the
// process would hand the time of a thread that blocks the signal to whichever thread does not.
#pragma once

#include <csignal>
#include <cstdint>

namespace mpiprof {

/// A real-time signal that programs do not use, which leaves SIGPROF to their own profilers.
inline constexpr int sample_signal = 60;

/// Reads gperftools' variables CPUPROFILE_FREQUENCY and CPUPROFILE_REALTIME.
void choose_timer_settings();

std::int64_t sampling_period_ns();

/// In a new process, also after a fork. Threads that begin later get their timers from the crash recorder.
void start_first_timer();

void start_thread_timer();
void stop_thread_timer();

/// Looks for threads without a timer: those that began before the profiler, or past pthread_create, as in
/// a plug-in that was loaded with RTLD_DEEPBIND. Each gets an invitation as soon as it runs.
/// For the one thread that is meant to have none.
void invite_unknown_threads();

bool is_sample(const siginfo_t& info);
bool is_invitation(const siginfo_t& info);

/// The CPU time that a sample accounts for.
std::int64_t reached_ns(const siginfo_t& sample);

/// The process's CPU time since the last call, which the timers should have reached.
std::int64_t take_cpu_ns();

}  // namespace mpiprof

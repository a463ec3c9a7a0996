// Signal masks, timers and clocks, straight from the kernel: libc's functions for them may be interposed,
// and before glibc 2.34 some lie in libraries that the program does not have.
#pragma once

#include <csignal>
#include <cstdint>
#include <ctime>

#include "wrappers/inject/runtime/freestanding/system_call.hpp"

namespace mpiprof {

using SignalMask = std::uint64_t;

inline constexpr SignalMask all_signals = ~SignalMask{};
inline constexpr std::int64_t millisecond_ns = 1'000'000;
inline constexpr std::int64_t second_ns = 1000 * millisecond_ns;

constexpr SignalMask mask_of(int signal) {
    return SignalMask{1} << (signal - 1);
}

/// Returns the previous mask. `how` is that of sigprocmask.
inline SignalMask change_mask(int how, SignalMask mask) {
    SignalMask before = 0;
    system_call(SYS_rt_sigprocmask, how, &mask, &before, sizeof mask);
    return before;
}

class SignalsBlocked {
public:
    SignalsBlocked() = default;
    SignalsBlocked(const SignalsBlocked&) = delete;
    SignalsBlocked& operator=(const SignalsBlocked&) = delete;
    ~SignalsBlocked() { change_mask(SIG_SETMASK, before_); }

private:
    SignalMask before_ = change_mask(SIG_SETMASK, all_signals);
};

/// The mask that the interrupted code gets back when the handler returns.
inline auto& interrupted_mask(ucontext_t& context) {
    return context.uc_sigmask.__val[0];
}

inline pid_t this_thread() {
    return static_cast<pid_t>(system_call(SYS_gettid));
}

/// Sends this thread a signal that it has received, with all its details.
inline bool queue_again(const siginfo_t& info) {
    const long process = system_call(SYS_getpid);
    return system_call(SYS_rt_tgsigqueueinfo, process, this_thread(), info.si_signo, &info) == 0;
}

inline timespec as_timespec(std::int64_t ns) {
    return {.tv_sec = ns / second_ns, .tv_nsec = ns % second_ns};
}

inline std::int64_t clock_ns(clockid_t clock) {
    timespec now{};
    system_call(SYS_clock_gettime, clock, &now);
    return now.tv_sec * second_ns + now.tv_nsec;
}

/// Through libc, which needs no system call for it.
inline std::int64_t quick_clock_ns(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return now.tv_sec * second_ns + now.tv_nsec;
}

inline void sleep_ns(std::int64_t ns) {
    const timespec time = as_timespec(ns);
    system_call(SYS_nanosleep, &time, 0);
}

/// A timer that signals one thread. It outlives neither an exec nor, in the child, a fork.
class ThreadTimer {
public:
    struct Settings {
        pid_t thread;
        clockid_t clock;
        int signal;
        void* tag;  ///< tells its signals from all others
        std::int64_t first_ns;
        std::int64_t interval_ns;  ///< 0 for one signal only
    };

    /// The kernel may refuse; the timer then stays off.
    void start(const Settings& settings) {
        sigevent event{};
        event.sigev_value.sival_ptr = settings.tag;
        event.sigev_signo = settings.signal;
        event.sigev_notify = SIGEV_THREAD_ID;
        event._sigev_un._tid = settings.thread;
        is_on_ = system_call(SYS_timer_create, settings.clock, &event, &id_) == 0;
        const itimerspec times{as_timespec(settings.interval_ns), as_timespec(settings.first_ns)};
        if (is_on_) system_call(SYS_timer_settime, id_, 0, &times, 0);
    }

    /// From now on.
    void set_interval(std::int64_t ns) const {
        const itimerspec times{as_timespec(ns), as_timespec(ns)};
        if (is_on_) system_call(SYS_timer_settime, id_, 0, &times, 0);
    }

    void stop() {
        if (is_on_) system_call(SYS_timer_delete, id_);
        is_on_ = false;
    }

    bool is_on() const { return is_on_; }

    static bool sent(const siginfo_t& info, const void* tag) {
        return info.si_code == SI_TIMER && info.si_value.sival_ptr == tag;
    }

private:
    int id_ = 0;
    bool is_on_ = false;
};

}  // namespace mpiprof

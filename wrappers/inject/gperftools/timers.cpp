#include "wrappers/inject/gperftools/timers.hpp"

#include <dirent.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <utility>

#include "wrappers/inject/crash/kernel_signals.hpp"
#include "wrappers/inject/gperftools/control_block.hpp"

namespace mpiprof {
namespace {

constexpr const char* thread_folder = "/proc/self/task";

/// A signal that comes later than this was blocked, rather than delayed by a tick or a system call.
constexpr std::int64_t longest_delay_ns = 250 * millisecond_ns;

constinit std::int64_t period_ns = 0;
constinit std::int64_t tick_ns = 0;
constinit bool by_wall_clock = false;
constinit std::int64_t counted_cpu_ns = 0;
constinit char sample_tag = 0;
constinit char invitation_tag = 0;

constinit std::atomic<bool> timing_threads{};
constinit std::atomic<std::uint32_t> timers_started{};
constinit std::atomic<std::uint32_t> timers_running{};
constinit thread_local ThreadTimer own_timer;

constinit std::array<ThreadTimer, 1024> invitations{};
constinit std::pair<nlink_t, std::uint32_t> last_census{};

void start_timer(clockid_t clock, std::int64_t first_ns) {
    own_timer.start({this_thread(), clock, sample_signal, &sample_tag, first_ns, period_ns});
    if (own_timer.is_on()) ++timers_running;
    change_mask(SIG_UNBLOCK, mask_of(sample_signal));
}

/// Spreads the first samples of threads evenly over a period, so that short threads get their share. The
/// kernel looks at CPU timers once a tick, and would otherwise be half a tick late for each thread.
std::int64_t next_first_expiry_ns() {
    constexpr std::uint32_t golden_step = 0x9e3779b9;
    const std::int64_t phase_ns = std::int64_t{++timers_started * golden_step} * period_ns >> 32;
    return phase_ns - phase_ns % tick_ns + 1;
}

/// As pthread_getcpuclockid, for a thread of which only the kernel's id is known.
clockid_t cpu_clock_of(pid_t thread) {
    constexpr int scheduler_time_of_thread = 6;
    return ~thread * 8 | scheduler_time_of_thread;
}

template <class Visit>
void for_each_thread(Visit visit) {
    const RawFile folder{thread_folder, O_RDONLY | O_DIRECTORY};
    alignas(dirent64) std::array<char, 2048> entries{};
    for (long size = 0;
         (size = system_call(SYS_getdents64, folder.descriptor(), entries.data(), entries.size())) > 0;) {
        for (const char* next = entries.data(); next < entries.data() + size;) {
            const auto* const entry = reinterpret_cast<const dirent64*>(next);
            const long thread = std::strtol(entry->d_name, nullptr, 10);
            if (thread > 0) visit(static_cast<pid_t>(thread));
            next += entry->d_reclen;
        }
    }
}

}  // namespace

void choose_timer_settings() {
    const char* const text = std::getenv("CPUPROFILE_FREQUENCY");
    const long asked = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
    period_ns = second_ns / (asked > 0 ? std::min(asked, long{highest_pprof_frequency}) : pprof_frequency);
    by_wall_clock = std::getenv("CPUPROFILE_REALTIME") != nullptr;
    timespec tick{};
    system_call(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
    tick_ns = std::max(tick.tv_nsec, 1L);
}

std::int64_t sampling_period_ns() {
    return period_ns;
}

void start_first_timer() {
    timers_running = 0;
    invitations = {};
    last_census = {};
    take_cpu_ns();
    start_timer(by_wall_clock ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID, period_ns);
    // The wall clock interrupts every sleep, so gperftools applies it to the first thread only.
    timing_threads = !by_wall_clock;
}

void start_thread_timer() {
    if (timing_threads) start_timer(CLOCK_THREAD_CPUTIME_ID, next_first_expiry_ns());
}

void stop_thread_timer() {
    if (own_timer.is_on()) --timers_running;
    own_timer.stop();
}

void invite_unknown_threads() {
    // The folder's links count the threads, and two more. Most of the time that spares reading it.
    struct stat folder {};
    system_call(SYS_newfstatat, AT_FDCWD, thread_folder, &folder, 0);
    const std::pair census{folder.st_nlink, timers_started.load()};
    const bool all_are_known = folder.st_nlink <= 2 + timers_running + 1;
    if (!timing_threads || all_are_known || std::exchange(last_census, census) == census) return;

    for (ThreadTimer& invitation : invitations) invitation.stop();
    std::size_t count = 0;
    for_each_thread([&count, self = this_thread()](pid_t thread) {
        if (thread == self || count == invitations.size()) return;
        invitations[count++].start({thread, cpu_clock_of(thread), sample_signal, &invitation_tag, 1, 0});
    });
}

bool is_sample(const siginfo_t& info) {
    return ThreadTimer::sent(info, &sample_tag);
}

bool is_invitation(const siginfo_t& info) {
    return ThreadTimer::sent(info, &invitation_tag);
}

std::int64_t reached_ns(const siginfo_t& sample) {
    const std::int64_t delay_ns = sample.si_overrun * period_ns;
    return period_ns + (delay_ns <= longest_delay_ns ? delay_ns : 0);
}

std::int64_t take_cpu_ns() {
    const std::int64_t cpu_ns = by_wall_clock ? 0 : clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    // Up to one period may be waiting for its signal, which in a short process is all of the time.
    return std::max(std::int64_t{}, cpu_ns - std::exchange(counted_cpu_ns, cpu_ns) - period_ns);
}

}  // namespace mpiprof

#include "wrappers/inject/gperftools/timers.hpp"

#include <dirent.h>
#include <linux/futex.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <utility>

#include "wrappers/inject/runtime/interposed.hpp"
#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

constexpr const char* thread_folder = "/proc/self/task";

/// A signal that comes later than this was blocked, rather than delayed by a tick or a system call.
constexpr std::int64_t longest_delay_ns = 250 * millisecond_ns;

constexpr std::int64_t search_interval_ns = 100 * millisecond_ns;
constexpr std::size_t own_stack_size = 48 << 10;

struct ThreadFunctions {
    decltype(&pthread_create) create = nullptr;
    decltype(&pthread_join) join = nullptr;
    decltype(&pthread_attr_setstacksize) set_stack_size = nullptr;
    /// The program's thread-local variables come out of every stack, and only this tells their size.
    std::size_t (*least_stack_size)(const pthread_attr_t*) = nullptr;
};

constinit ThreadFunctions thread_functions;
constinit pthread_t own_thread{};
constinit std::atomic<pid_t> own_thread_id{};
constinit std::atomic<std::uint32_t> own_thread_runs{};  ///< a futex

constinit SampleBlock* sample_block = nullptr;
constinit std::int64_t period_ns = 0;
constinit std::int64_t tick_ns = 0;
constinit bool by_wall_clock = false;
constinit std::int64_t first_cpu_ns = 0;
constinit char sample_tag = 0;
constinit char invitation_tag = 0;

constinit std::atomic<bool> timing_threads{};
constinit std::atomic<std::uint32_t> timers_started{};
constinit std::atomic<std::uint32_t> timers_running{};
constinit thread_local ThreadTimer own_timer;

constinit std::array<ThreadTimer, 1024> invitations{};
constinit std::pair<nlink_t, std::uint32_t> last_thread_counts{};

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

void invite_unknown_threads() {
    // The folder's links count the threads, and two more. Most of the time that saves reading it.
    struct stat folder {};
    system_call(SYS_newfstatat, AT_FDCWD, thread_folder, &folder, 0);
    const std::pair counts{folder.st_nlink, timers_started.load()};
    const bool all_are_known = folder.st_nlink <= 2 + timers_running + 1;
    if (!timing_threads || all_are_known || std::exchange(last_thread_counts, counts) == counts) return;

    for (ThreadTimer& invitation : invitations) invitation.stop();
    std::size_t count = 0;
    for_each_thread([&count, self = this_thread()](pid_t thread) {
        if (thread == self || count == invitations.size()) return;
        invitations[count++].start({thread, cpu_clock_of(thread), sample_signal, &invitation_tag, 1, 0});
    });
}

void* search_for_threads(void* /*unused*/) {
    own_thread_id = this_thread();
    stop_thread_timer();
    change_mask(SIG_BLOCK, mask_of(sample_signal));
    const timespec rest = as_timespec(search_interval_ns);
    for (std::int64_t counted_ns = 0; own_thread_runs != 0;) {
        invite_unknown_threads();
        // This thread's time is not missing from the profile, although it has no samples.
        const std::int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        sample_block->reached_ns += cpu_ns - std::exchange(counted_ns, cpu_ns);
        note_cpu_time();
        system_call(SYS_futex, &own_thread_runs, FUTEX_WAIT_PRIVATE, 1, &rest);
    }
    return nullptr;
}

/// The program's own comes first: a sanitizer must know every thread.
template <class Function>
bool find_function(Function& function, void* gperftools, const char* name) {
    function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
    if (function == nullptr) function = reinterpret_cast<Function>(dlsym(gperftools, name));
    return function != nullptr;
}

}  // namespace

void prepare_timers(void* gperftools) {
    const char* const text = std::getenv("CPUPROFILE_FREQUENCY");
    const long asked = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
    period_ns = second_ns / (asked > 0 ? std::min(asked, long{highest_pprof_frequency}) : pprof_frequency);
    by_wall_clock = std::getenv("CPUPROFILE_REALTIME") != nullptr;
    timespec tick{};
    system_call(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
    tick_ns = std::max(tick.tv_nsec, 1L);
    ThreadFunctions found;
    if (find_function(found.create, gperftools, "pthread_create") &&
        find_function(found.join, gperftools, "pthread_join") &&
        find_function(found.set_stack_size, gperftools, "pthread_attr_setstacksize") &&
        find_function(found.least_stack_size, gperftools, "__pthread_get_minstack"))
        thread_functions = found;
}

void start_timers(SampleBlock& block) {
    sample_block = &block;
    block.period_ns = period_ns;
    first_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    start_timer(by_wall_clock ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID, period_ns);
    // The wall clock interrupts every sleep, so gperftools applies it to the first thread only.
    timing_threads = !by_wall_clock;
    start_own_thread();
}

void forget_timers() {
    timing_threads = false;
    timers_running = 0;
    own_thread_runs = 0;
    own_timer = {};
    invitations = {};
    last_thread_counts = {};
}

void start_thread_timer() {
    if (timing_threads) start_timer(CLOCK_THREAD_CPUTIME_ID, next_first_expiry_ns());
}

void stop_thread_timer() {
    if (own_timer.is_on()) --timers_running;
    own_timer.stop();
    // After pthread_exit in main, a process lives as long as any thread does: ours must not be that one.
    if (this_thread() == getpid()) stop_own_thread();
}

void start_own_thread() {
    const auto& [create, join, set_stack_size, least_stack_size] = thread_functions;
    if (create == nullptr) return;
    const KeptErrno kept;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    set_stack_size(&attributes, least_stack_size(&attributes) + own_stack_size);
    own_thread_runs = 1;
    // libc's set leaves out the signals that setuid sends to every thread.
    sigset_t all;
    sigfillset(&all);
    const SignalMask before = change_mask(SIG_SETMASK, all.__val[0]);
    if (create(&own_thread, &attributes, search_for_threads, nullptr) != 0) own_thread_runs = 0;
    change_mask(SIG_SETMASK, before);
    pthread_attr_destroy(&attributes);
}

bool stop_own_thread() {
    if (own_thread_runs.exchange(0) == 0) return false;
    const KeptErrno kept;
    system_call(SYS_futex, &own_thread_runs, FUTEX_WAKE_PRIVATE, 1);
    thread_functions.join(own_thread, nullptr);
    // The kernel counts a thread for a moment after it has been joined.
    constexpr int most_waits = 1000;
    for (int waits = 0; waits < most_waits && system_call(SYS_tgkill, getpid(), own_thread_id.load(), 0) == 0;
         ++waits)
        sleep_ns(millisecond_ns);
    return true;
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

void note_cpu_time() {
    if (!timing_threads) return;
    // Up to one period may be waiting for its signal, which in a short process is all of the time.
    sample_block->cpu_ns =
        std::max(std::int64_t{}, clock_ns(CLOCK_PROCESS_CPUTIME_ID) - first_cpu_ns - period_ns);
}

}  // namespace mpiprof

#include "wrappers/inject/gperftools/profiler.hpp"

#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "wrappers/inject/crash/interposed.hpp"
#include "wrappers/inject/crash/kernel_signals.hpp"
#include "wrappers/inject/crash/profiler_hooks.hpp"
#include "wrappers/inject/crash/record_writer.hpp"
#include "wrappers/inject/gperftools/background.hpp"
#include "wrappers/inject/gperftools/part.hpp"
#include "wrappers/inject/gperftools/timers.hpp"
#include "wrappers/inject/gperftools/walker.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/system/shared_block.hpp"

namespace mpiprof {
namespace {

/// The holder of the lock may be waiting for one that the interrupted code holds.
constexpr std::int64_t sample_patience_ns = 200 * millisecond_ns;
constexpr std::int64_t saving_patience_ns = 5 * second_ns;
constexpr std::int64_t lock_retry_ns = 20'000;
constexpr std::int64_t chore_interval_ns = 100 * millisecond_ns;

/// Unloads come in bursts, which are over after this long without one.
constexpr std::int64_t unloading_quiet_ns = 20 * millisecond_ns;

/// A new part costs a file, and a program may unload without end.
constexpr int most_unloading_bursts = 32;

constinit ControlBlock* block = nullptr;
constinit void* gperftools_handle = nullptr;
constinit CrashText<PATH_MAX> rank_folder;
constinit std::atomic<pid_t> profiled_process{};
constinit pid_t unforked_process = 0;

constinit std::atomic<std::uint64_t> unloads{};
constinit std::atomic<int> unloads_under_way{};
constinit std::atomic<int> forks_under_way{};
constinit std::atomic<std::int64_t> burst_end_ns{};  ///< 0 outside a burst
constinit std::atomic<std::int64_t> next_flush_ns{};
constinit std::atomic<bool> sampling{};  ///< a part is open; changes under the lock

// Guarded by the lock.
constinit std::atomic<bool> locked{};
constinit Part part;
constinit bool finished = false;
constinit int suspensions = 0;
constinit std::uint64_t unloads_before_part = 0;
constinit int unloading_bursts = 0;

/// Skips the work where the lock does not come in time. No handler can run in the thread that holds it.
template <class Work>
void with_lock(std::int64_t patience_ns, Work work) {
    if (!is_profiled_process()) return;
    const KeptErrno kept;
    const SignalsBlocked blocked;
    for (std::int64_t waited_ns = 0, nap_ns = lock_retry_ns; locked.exchange(true); waited_ns += nap_ns) {
        if (waited_ns > patience_ns) return;
        nap_ns = std::max(lock_retry_ns, waited_ns / 4);
        sleep_ns(nap_ns);
    }
    work();
    locked = false;
}

void open_part() {
    if (sampling || finished || suspensions > 0 || block->stopped) return;
    part.clear();
    unloads_before_part = unloads;
    ++block->parts_begun;
    sampling = true;
}

void close_part() {
    if (!sampling.exchange(false)) return;
    // A run that was too short for a sample must not look like one whose profile is missing.
    // Other empty parts get no file: a script would leave hundreds.
    if (!part.empty() || (finished && getpid() == block->program)) {
        const bool had_unloads =
            getpid() != unforked_process || unloads != unloads_before_part || unloads_under_way > 0;
        if (const int error =
                part.save({rank_folder.view(), block->largest_file}, sampling_period_ns(), had_unloads)) {
            block->write_error = error;
            block->stopped = true;
        }
    }
    block->cpu_ns += take_cpu_ns();
    ++block->parts_finished;
}

void next_part() {
    close_part();
    open_part();
}

int note_unloads(dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
    unloads = object->dlpi_subs;
    return 1;
}

void schedule_flush() {
    next_flush_ns = clock_ns(CLOCK_MONOTONIC) + block->flush_seconds * second_ns;
}

/// Our own thread's time is not missing from the profile, although it has no samples.
void account_for_chores() {
    static constinit thread_local std::int64_t counted_ns = 0;
    const std::int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    block->reached_ns += cpu_ns - std::exchange(counted_ns, cpu_ns);
}

std::int64_t do_chore() {
    account_for_chores();
    invite_unknown_threads();
    const std::int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns >= next_flush_ns || (burst_end_ns != 0 && now_ns >= burst_end_ns && unloads_under_way == 0)) {
        with_lock(saving_patience_ns, [] {
            if (forks_under_way > 0) return;
            burst_end_ns = 0;
            count_unloads();
            next_part();
            schedule_flush();
        });
    }
    return burst_end_ns != 0 ? unloading_quiet_ns / 2 : chore_interval_ns;
}

/// A child of fork inherits the samples, which are its parent's, but neither timers nor threads.
void profile_this_process() {
    const KeptErrno kept;
    locked = false;
    sampling = false;
    suspensions = 0;
    forks_under_way = 0;
    burst_end_ns = 0;
    profiled_process = getpid();
    open_part();
    schedule_flush();
    start_first_timer();
    start_background_thread(gperftools_handle, do_chore);
}

/// The child would inherit the locks of a walk as held. So the current one ends first, and none begins.
void before_fork() {
    ++forks_under_way;
    with_lock(saving_patience_ns, [] {});
}

}  // namespace

bool load_profiler() {
    const char* const folder = std::getenv(rank_folder_variable);
    if (folder == nullptr || mpiprof_run_guarded == nullptr) return false;
    rank_folder.add(folder);
    block = map_shared_block<ControlBlock>();
    if (block == nullptr || block->stopped) return false;
    gperftools_handle = load_walker(*block);
    return gperftools_handle != nullptr;
}

void start_profiling() {
    choose_timer_settings();
    unforked_process = getpid();
    count_unloads();
    profile_this_process();
    pthread_atfork(
        before_fork, [] { --forks_under_way; }, profile_this_process);
}

bool is_profiled_process() {
    return profiled_process == getpid();
}

void take_sample(const siginfo_t& info, ucontext_t& context) {
    block->reached_ns += reached_ns(info);
    // While a part is being written, waiting would hold the program up for as long as the disk takes.
    if (!sampling || block->paused || block->stopped) return;
    with_lock(sample_patience_ns, [&context] {
        if (!sampling || forks_under_way > 0) return;
        const std::span<const std::uintptr_t> stack = walk_interrupted_stack(context);
        if (part.add(stack)) return;
        next_part();
        part.add(stack);
    });
}

void suspend_profiling() {
    with_lock(saving_patience_ns, [] {
        ++suspensions;
        close_part();
    });
}

void resume_profiling() {
    with_lock(saving_patience_ns, [] {
        --suspensions;
        open_part();
    });
}

void begin_unloading() {
    if (getpid() != unforked_process) return;
    count_unloads();
    with_lock(saving_patience_ns, [] {
        if (burst_end_ns == 0 && unloading_bursts < most_unloading_bursts) {
            ++unloading_bursts;
            next_part();
        } else if (burst_end_ns == 0) {
            return;
        }
        burst_end_ns = clock_ns(CLOCK_MONOTONIC) + unloading_quiet_ns;
    });
    ++unloads_under_way;
    wake_background_thread();
}

void end_unloading() {
    if (getpid() != unforked_process) return;
    count_unloads();
    --unloads_under_way;
}

bool stop_own_thread() {
    const KeptErrno kept;
    return is_profiled_process() && end_background_thread();
}

void restart_own_thread() {
    const KeptErrno kept;
    start_background_thread(gperftools_handle, do_chore);
}

void count_unloads() {
    // A forked child may have inherited the loader's lock as held.
    if (getpid() != unforked_process) return;
    const auto ask_loader = [](void*) { dl_iterate_phdr(note_unloads, nullptr); };
    if (!mpiprof_run_guarded(ask_loader, nullptr, second_ns)) ++unloads;
}

void finish_profiling() {
    with_lock(saving_patience_ns, [] {
        finished = true;
        close_part();
    });
}

}  // namespace mpiprof

void mpiprof_thread_begins() {
    mpiprof::start_thread_timer();
}

void mpiprof_thread_ends() {
    mpiprof::stop_thread_timer();
    if (mpiprof::this_thread() == mpiprof::profiled_process) mpiprof::end_background_thread();
}

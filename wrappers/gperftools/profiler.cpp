#include "wrappers/gperftools/profiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <utility>

#include "wrappers/gperftools/part_file.hpp"
#include "wrappers/gperftools/tables.hpp"
#include "wrappers/gperftools/unloads.hpp"
#include "wrappers/system/shared_block.hpp"

namespace mpiprof {
namespace {

/// As in gperftools' profiler.h, which the build does not need.
struct ProfilerOptions {
    int (*keeps_sample)(void*);
    void* argument;
};

/// Unloads come in bursts, which are over after this long without one.
constexpr long unloading_quiet_ns = 20'000'000;

/// A new part costs milliseconds and a file, and a program may unload without end.
constexpr int most_unloading_bursts = 32;

constinit ControlBlock* block = nullptr;
int (*profiler_start)(const char*, const ProfilerOptions*) = nullptr;
void (*profiler_stop)() = nullptr;
constinit std::atomic<pid_t> profiled_process{};
constinit pid_t unforked_process = 0;
constinit sem_t timer_wake{};
constinit std::atomic<bool> main_thread_left{};

// Guarded by the lock.
constinit pthread_mutex_t profiler_lock = PTHREAD_MUTEX_INITIALIZER;
constinit bool sampling = false;
constinit bool finished = false;
constinit int suspensions = 0;
constinit std::uint64_t earlier_unloads = 0;
constinit int unloading_bursts = 0;
constinit bool in_unloading_burst = false;

sigset_t block_all_signals() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

/// No handler can run in the thread that holds the lock, so a handler may wait for it.
template <class Work>
void with_lock(Work work) {
    if (profiled_process != getpid()) return;
    const int program_errno = errno;
    const sigset_t mask = block_all_signals();
    pthread_mutex_lock(&profiler_lock);
    work();
    pthread_mutex_unlock(&profiler_lock);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    errno = program_errno;
}

void note_load_error(const char* text) {
    std::snprintf(block->load_error.data(), block->load_error.size(), "%s", text);
}

void start_part() {
    if (sampling || finished || suspensions > 0 || block->stopped) return;
    begin_part();
    const ProfilerOptions options{[](void*) { return block->paused ? 0 : 1; }, nullptr};
    sampling = profiler_start(part_placeholder, &options) != 0;
    if (sampling) ++block->parts_begun;
    if (!sampling) note_load_error("ProfilerStart failed: the program may be profiling itself");
}

void stop_part() {
    if (!sampling) return;
    profiler_stop();
    sampling = false;
    if (profiled_process == unforked_process) {
        const std::uint64_t unloads = count_unloads();
        if (std::exchange(earlier_unloads, unloads) == unloads) note_no_unloads();
    }
    ++block->parts_finished;
}

void next_part() {
    drop_part_if_empty();
    stop_part();
    start_part();
}

timespec from_now(time_t seconds, long nanoseconds) {
    constexpr long second_ns = 1'000'000'000;
    timespec time{};
    clock_gettime(CLOCK_REALTIME, &time);
    nanoseconds += time.tv_nsec;
    return {time.tv_sec + seconds + nanoseconds / second_ns, nanoseconds % second_ns};
}

/// False where the time came first.
bool timer_is_woken(const timespec& deadline) {
    return sem_timedwait(&timer_wake, &deadline) == 0;
}

void* rotate_parts(void* /*unused*/) {
    for (;;) {
        const timespec flush = from_now(block->flush_seconds, 0);
        const bool is_unloading = timer_is_woken(flush);
        while (is_unloading && !main_thread_left && time(nullptr) <= flush.tv_sec &&
               timer_is_woken(from_now(0, unloading_quiet_ns))) {
        }
        if (main_thread_left) return nullptr;
        with_lock([] {
            in_unloading_burst = false;
            next_part();
        });
    }
}

void start_timer_thread() {
    sem_init(&timer_wake, 0, 0);
    main_thread_left = false;
    const sigset_t mask = block_all_signals();
    pthread_t thread{};
    if (pthread_create(&thread, nullptr, rotate_parts, nullptr) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

/// After pthread_exit in main, a process lives as long as any thread does: ours must not be that one.
void end_timer_with_main_thread() {
    pthread_key_t key{};
    const auto end_timer = [](void*) {
        main_thread_left = true;
        sem_post(&timer_wake);
    };
    if (pthread_key_create(&key, end_timer) != 0) return;
    pthread_setspecific(key, &main_thread_left);
}

void profile_this_process() {
    pthread_mutex_init(&profiler_lock, nullptr);
    suspensions = 0;
    profiled_process = getpid();
    with_lock(start_part);
    start_timer_thread();
}

/// Locally, so that its libunwind does not take over the program's exceptions.
bool load_libprofiler() {
    void* const library = dlopen(block->library.data(), RTLD_NOW | RTLD_LOCAL);
    if (library != nullptr) {
        profiler_start =
            reinterpret_cast<decltype(profiler_start)>(dlsym(library, "ProfilerStartWithOptions"));
        profiler_stop = reinterpret_cast<void (*)()>(dlsym(library, "ProfilerStop"));
    }
    if (profiler_start == nullptr || profiler_stop == nullptr) {
        note_load_error(dlerror());
        return false;
    }
    capture_output(library, *block);
    keep_tables_off_the_heap(library);
    return true;
}

/// libunwind keeps a pipe open and writes to it. While this lives, that pipe cannot land on a
/// descriptor that a script would choose for a file of its own.
class LowDescriptorsTaken {
public:
    LowDescriptorsTaken() {
        const auto count = std::min(descriptors_.size(), static_cast<std::size_t>(sysconf(_SC_OPEN_MAX) / 2));
        descriptors_.fill(-1);
        std::generate_n(descriptors_.begin(), count, [] { return open("/", O_PATH | O_CLOEXEC); });
    }
    LowDescriptorsTaken(const LowDescriptorsTaken&) = delete;
    LowDescriptorsTaken& operator=(const LowDescriptorsTaken&) = delete;
    ~LowDescriptorsTaken() { std::ranges::for_each(descriptors_, close); }

private:
    std::array<int, 256> descriptors_{};
};

}  // namespace

bool start_profiling() {
    const LowDescriptorsTaken taken;
    block = map_shared_block<ControlBlock>();
    if (block == nullptr || block->stopped || !load_libprofiler()) return false;
    unforked_process = getpid();
    earlier_unloads = count_unloads();
    profile_this_process();
    end_timer_with_main_thread();
    pthread_atfork(suspend_profiling, resume_profiling, profile_this_process);
    return true;
}

void suspend_profiling() {
    with_lock([] {
        ++suspensions;
        drop_part_if_empty();
        stop_part();
    });
}

void resume_profiling() {
    with_lock([] {
        --suspensions;
        start_part();
    });
}

void expect_unloading() {
    if (getpid() != unforked_process) return;
    with_lock([] {
        if (!in_unloading_burst && unloading_bursts < most_unloading_bursts) {
            in_unloading_burst = true;
            ++unloading_bursts;
            next_part();
        }
        if (in_unloading_burst) sem_post(&timer_wake);
    });
}

void finish_profiling() {
    with_lock([] {
        finished = true;
        stop_part();
    });
}

}  // namespace mpiprof

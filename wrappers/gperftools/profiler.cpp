#include "wrappers/gperftools/profiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "wrappers/gperftools/imports.hpp"
#include "wrappers/gperftools/part_file.hpp"
#include "wrappers/system/shared_block.hpp"

namespace mpiprof {
namespace {

/// As in gperftools' profiler.h, which the build does not need.
struct ProfilerOptions {
    int (*keeps_sample)(void*);
    void* argument;
};

constinit ControlBlock* block = nullptr;
int (*profiler_start)(const char*, const ProfilerOptions*) = nullptr;
void (*profiler_stop)() = nullptr;
constinit std::atomic<pid_t> profiled_process{};
constinit sem_t main_thread_left{};

// Guarded by the lock.
constinit pthread_mutex_t profiler_lock = PTHREAD_MUTEX_INITIALIZER;
constinit bool sampling = false;
constinit bool finished = false;
constinit int suspensions = 0;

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
    ++block->parts_finished;
}

void* rotate_parts(void* /*unused*/) {
    for (;;) {
        timespec next{};
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec += block->flush_seconds;
        if (sem_timedwait(&main_thread_left, &next) == 0) return nullptr;
        suspend_profiling();
        resume_profiling();
    }
}

void start_timer_thread() {
    sem_init(&main_thread_left, 0, 0);
    const sigset_t mask = block_all_signals();
    pthread_t thread{};
    if (pthread_create(&thread, nullptr, rotate_parts, nullptr) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

/// After pthread_exit in main, a process lives as long as any thread does: ours must not be that one.
void end_timer_with_main_thread() {
    pthread_key_t key{};
    if (pthread_key_create(&key, [](void*) { sem_post(&main_thread_left); }) != 0) return;
    pthread_setspecific(key, &main_thread_left);
}

void profile_this_process() {
    pthread_mutex_init(&profiler_lock, nullptr);
    suspensions = 0;
    profiled_process = getpid();
    with_lock(start_part);
    start_timer_thread();
}

/// Freeing one of gperftools' tables of megabytes would raise malloc's threshold for mmap, and so change
/// how the program runs. It would also need malloc's lock, which a crashed thread may hold.
void keep_tables_off_the_heap(void* library) {
    constexpr std::size_t header_size = 16;
    void* (*const allocate)(std::size_t) = [](std::size_t size) -> void* {
        size += header_size;
        void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED) std::abort();  // as the uncaught bad_alloc would
        *static_cast<std::size_t*>(pages) = size;
        return static_cast<char*>(pages) + header_size;
    };
    void (*const release)(void*) = [](void* table) {
        if (table == nullptr) return;
        void* pages = static_cast<char*>(table) - header_size;
        munmap(pages, *static_cast<std::size_t*>(pages));
    };
    redirect_import(library, "_Znam", reinterpret_cast<void*>(allocate));
    redirect_import(library, "_ZdaPv", reinterpret_cast<void*>(release));
    redirect_import(library, "_ZdaPvm", reinterpret_cast<void*>(release));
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

void finish_profiling() {
    with_lock([] {
        finished = true;
        stop_part();
    });
}

}  // namespace mpiprof

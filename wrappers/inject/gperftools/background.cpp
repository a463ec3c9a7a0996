#include "wrappers/inject/gperftools/background.hpp"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <utility>

#include "wrappers/inject/crash/kernel_signals.hpp"
#include "wrappers/inject/gperftools/timers.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t chore_stack_size = 48 << 10;

struct ThreadFunctions {
    decltype(&pthread_create) create = nullptr;
    decltype(&pthread_join) join = nullptr;
    decltype(&pthread_attr_setstacksize) set_stack_size = nullptr;
    /// The program's thread-local variables come out of every stack, and only this tells their size.
    std::size_t (*least_stack_size)(const pthread_attr_t*) = nullptr;
};

constinit ThreadFunctions thread_functions;
constinit Chore background_chore = nullptr;
constinit pthread_t background_thread{};
constinit std::atomic<pid_t> background_id{};
constinit std::atomic<bool> background_runs{};
constinit std::atomic<std::uint32_t> wake_ups{};

/// The program's own comes first: a sanitizer must know every thread.
template <class Function>
bool find_function(Function& function, void* gperftools, const char* name) {
    if (function == nullptr) function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
    if (function == nullptr) function = reinterpret_cast<Function>(dlsym(gperftools, name));
    return function != nullptr;
}

void* do_chores(void* /*unused*/) {
    background_id = this_thread();
    stop_thread_timer();
    change_mask(SIG_BLOCK, mask_of(sample_signal));
    for (std::uint32_t seen = wake_ups; background_runs; seen = wake_ups) {
        const timespec rest = as_timespec(background_chore());
        system_call(SYS_futex, &wake_ups, FUTEX_WAIT_PRIVATE, seen, &rest);
    }
    return nullptr;
}

}  // namespace

void start_background_thread(void* gperftools, Chore chore) {
    auto& [create, join, set_stack_size, least_stack_size] = thread_functions;
    if (!find_function(create, gperftools, "pthread_create") ||
        !find_function(join, gperftools, "pthread_join") ||
        !find_function(set_stack_size, gperftools, "pthread_attr_setstacksize") ||
        !find_function(least_stack_size, gperftools, "__pthread_get_minstack"))
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    set_stack_size(&attributes, least_stack_size(&attributes) + chore_stack_size);
    background_chore = chore;
    background_runs = true;
    // libc's set leaves out the signals that setuid sends to every thread.
    sigset_t all;
    sigfillset(&all);
    const SignalMask before = change_mask(SIG_SETMASK, all.__val[0]);
    if (create(&background_thread, &attributes, do_chores, nullptr) != 0) background_runs = false;
    change_mask(SIG_SETMASK, before);
    pthread_attr_destroy(&attributes);
}

void wake_background_thread() {
    ++wake_ups;
    system_call(SYS_futex, &wake_ups, FUTEX_WAKE_PRIVATE, 1);
}

bool end_background_thread() {
    if (!background_runs.exchange(false)) return false;
    wake_background_thread();
    thread_functions.join(background_thread, nullptr);
    // The kernel counts a thread for a moment after it has been joined.
    constexpr int most_naps = 1000;
    for (int naps = 0; naps < most_naps && system_call(SYS_tgkill, getpid(), background_id.load(), 0) == 0;
         ++naps)
        sleep_ns(millisecond_ns);
    return true;
}

}  // namespace mpiprof

// The moments at which the profile starts, or must be saved: exit, exec and the unloading of a library.
// And those at which the profiler's own thread is in the way.
// libc's variants of a function do not call one another where they can be intercepted, so each is here.
#include <alloca.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdlib>
#include <utility>

#include "wrappers/inject/crash/interposed.hpp"
#include "wrappers/inject/crash/profiler_hooks.hpp"
#include "wrappers/inject/gperftools/profiler.hpp"
#include "wrappers/inject/gperftools/signals.hpp"
#include "wrappers/inject/gperftools/walker_calls.hpp"

namespace mpiprof {
namespace {

using Words = char* const*;
using ListExec = Interposed<int(const char*, const char*, ...)>;

/// C promises no more arguments in one call.
constexpr std::size_t longest_list = 127;

constinit Interposed<int(const char*, Words)> next_execv{"execv"};
constinit Interposed<int(const char*, Words)> next_execvp{"execvp"};
constinit Interposed<int(const char*, Words, Words)> next_execve{"execve"};
constinit Interposed<int(const char*, Words, Words)> next_execvpe{"execvpe"};
constinit Interposed<int(int, Words, Words)> next_fexecve{"fexecve"};
constinit Interposed<int(int, const char*, Words, Words, int)> next_execveat{"execveat"};
constinit ListExec next_execl{"execl"};
constinit ListExec next_execlp{"execlp"};
constinit ListExec next_execle{"execle"};
constinit Interposed<void(int)> next_posix_exit{"_exit"};
constinit Interposed<void(int)> next_c_exit{"_Exit"};
constinit Interposed<int(void*)> next_dlclose{"dlclose"};
constinit Interposed<int(int)> next_unshare{"unshare"};
constinit Interposed<int(int, int)> next_setns{"setns"};
constinit Interposed<void()> next_before_death{"mpiprof_before_death"};
constinit bool has_next_profiler = false;

template <class Function, class... Arguments>
int exec_unprofiled(Function&& exec, Arguments... arguments) {
    suspend_profiling();
    const int result = exec(arguments...);
    resume_profiling();
    return result;
}

template <std::size_t... index>
int spread_list(ListExec& exec, const char* path, Words list, std::index_sequence<index...> /*indices*/) {
    return exec(path, list[index]...);
}

/// Passes on the words up to the null pointer, and execle's environment behind that. A list cannot be passed
/// as it is, so it is padded to a fixed length. A longer one goes to `vector_exec`.
template <class VectorExec>
int exec_list(ListExec& exec, const char* path, const char* first, std::va_list& rest,
              VectorExec vector_exec) {
    std::va_list counting;
    va_copy(counting, rest);
    std::size_t count = 1;
    for (const char* word = first; word != nullptr; word = va_arg(counting, const char*)) ++count;
    va_end(counting);

    const std::size_t size = std::max(count + 1, longest_list);
    auto* const list = static_cast<char**>(alloca(size * sizeof(char*)));  // no malloc after vfork
    std::fill_n(list, size, nullptr);
    list[0] = const_cast<char*>(first);
    for (std::size_t i = 1; i < count + (&exec == &next_execle ? 1 : 0); ++i) list[i] = va_arg(rest, char*);
    return exec_unprofiled([&] {
        return size == longest_list ? spread_list(exec, path, list, std::make_index_sequence<longest_list>{})
                                    : vector_exec(list, reinterpret_cast<Words>(list[count]));
    });
}

/// The kernel lets no process with several threads enter a user or mount namespace.
template <class Function, class... Arguments>
int without_own_thread(Function& function, Arguments... arguments) {
    const bool had_thread = stop_own_thread();
    const int result = function(arguments...);
    if (had_thread) restart_own_thread();
    return result;
}

[[noreturn]] void save_and_exit(Interposed<void(int)>& exit, int status) {
    finish_profiling();
    exit(status);
    __builtin_unreachable();
}

[[gnu::constructor]] void enter_process() {
    const KeptErrno kept;
    has_next_profiler = next_before_death.find() != nullptr;
    if (!load_profiler()) return;
    take_over_signals();
    start_profiling();
    std::at_quick_exit(finish_profiling);
    dlerror();
}

[[gnu::destructor]] void leave_process() {
    count_unloads();
    finish_profiling();
}

template <class... Functions>
void find_all(Functions&... functions) {
    (functions.find(), ...);
}

}  // namespace

MPIPROF_INTERPOSER int execv(const char* path, Words words) noexcept {
    return exec_unprofiled(next_execv, path, words);
}

MPIPROF_INTERPOSER int execvp(const char* file, Words words) noexcept {
    return exec_unprofiled(next_execvp, file, words);
}

MPIPROF_INTERPOSER int execve(const char* path, Words words, Words variables) noexcept {
    return exec_unprofiled(next_execve, path, words, variables);
}

MPIPROF_INTERPOSER int execvpe(const char* file, Words words, Words variables) noexcept {
    return exec_unprofiled(next_execvpe, file, words, variables);
}

MPIPROF_INTERPOSER int fexecve(int file, Words words, Words variables) noexcept {
    return exec_unprofiled(next_fexecve, file, words, variables);
}

MPIPROF_INTERPOSER int execveat(int folder, const char* path, Words words, Words variables,
                                int flags) noexcept {
    return exec_unprofiled(next_execveat, folder, path, words, variables, flags);
}

MPIPROF_INTERPOSER int execl(const char* path, const char* first, ...) noexcept {
    std::va_list rest;
    va_start(rest, first);
    const int result = exec_list(next_execl, path, first, rest,
                                 [path](Words words, Words) { return next_execv(path, words); });
    va_end(rest);
    return result;
}

MPIPROF_INTERPOSER int execlp(const char* file, const char* first, ...) noexcept {
    std::va_list rest;
    va_start(rest, first);
    const int result = exec_list(next_execlp, file, first, rest,
                                 [file](Words words, Words) { return next_execvp(file, words); });
    va_end(rest);
    return result;
}

MPIPROF_INTERPOSER int execle(const char* path, const char* first, ...) noexcept {
    std::va_list rest;
    va_start(rest, first);
    const int result = exec_list(next_execle, path, first, rest, [path](Words words, Words variables) {
        return next_execve(path, words, variables);
    });
    va_end(rest);
    return result;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
MPIPROF_INTERPOSER void _exit(int status) {
    save_and_exit(next_posix_exit, status);
}

MPIPROF_INTERPOSER void _Exit(int status) noexcept {
    save_and_exit(next_c_exit, status);
}
// NOLINTEND(bugprone-reserved-identifier)

MPIPROF_INTERPOSER int unshare(int flags) noexcept {
    return without_own_thread(next_unshare, flags);
}

MPIPROF_INTERPOSER int setns(int descriptor, int kinds) noexcept {
    return without_own_thread(next_setns, descriptor, kinds);
}

MPIPROF_INTERPOSER int dlclose(void* library) noexcept {
    begin_unloading();
    const int result = next_dlclose(library);
    end_unloading();
    return result;
}

}  // namespace mpiprof

void mpiprof_process_begins() {
    using namespace mpiprof;
    find_signal_functions();
    find_walker_calls();
    find_all(next_execv, next_execvp, next_execve, next_execvpe, next_fexecve, next_execl, next_execlp,
             next_execle, next_posix_exit, next_c_exit, next_dlclose, next_unshare, next_setns);
    next_execveat.find_or_withdraw();
}

void mpiprof_before_death() {
    mpiprof::finish_profiling();
    if (mpiprof::has_next_profiler) mpiprof::next_before_death();
}

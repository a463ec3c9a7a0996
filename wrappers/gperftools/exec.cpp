// An exec drops the samples in memory but keeps the timer, whose next signal would kill the new program.
// libc's variants do not call one another where they can be intercepted, so each is here.
#include <alloca.h>
#include <unistd.h>

#include <cstdarg>

#include "wrappers/crash/interposed.hpp"
#include "wrappers/gperftools/profiler.hpp"

namespace mpiprof {
namespace {

using Words = char* const*;

constinit Interposed<int(const char*, Words, Words)> real_execve{"execve"};
constinit Interposed<int(const char*, Words, Words)> real_execvpe{"execvpe"};
constinit Interposed<int(int, Words, Words)> real_fexecve{"fexecve"};
constinit Interposed<int(int, const char*, Words, Words, int)> real_execveat{"execveat"};

template <class Function, class... Arguments>
int exec_unprofiled(Function& exec, Arguments... arguments) {
    suspend_profiling();
    const int result = exec(arguments...);
    resume_profiling();
    return result;
}

/// Calls `exec` with the words up to the null pointer, and leaves `rest` behind that.
template <class Exec>
int with_listed_words(const char* first, std::va_list& rest, Exec exec) {
    std::va_list counting;
    va_copy(counting, rest);
    std::size_t count = 1;
    for (const char* word = first; word != nullptr; word = va_arg(counting, const char*)) ++count;
    va_end(counting);
    auto* const words = static_cast<char**>(alloca(count * sizeof(char*)));  // no malloc after vfork
    words[0] = const_cast<char*>(first);
    for (std::size_t i = 1; i < count; ++i) words[i] = va_arg(rest, char*);
    return exec(words);
}

/// A child of vfork must not enter the loader.
[[gnu::constructor]] void find_exec_functions() {
    real_execve.find();
    real_execvpe.find();
    real_fexecve.find();
}

}  // namespace

MPIPROF_INTERPOSER int execve(const char* path, Words words, Words variables) noexcept {
    return exec_unprofiled(real_execve, path, words, variables);
}

MPIPROF_INTERPOSER int execvpe(const char* file, Words words, Words variables) noexcept {
    return exec_unprofiled(real_execvpe, file, words, variables);
}

MPIPROF_INTERPOSER int fexecve(int file, Words words, Words variables) noexcept {
    return exec_unprofiled(real_fexecve, file, words, variables);
}

MPIPROF_INTERPOSER int execveat(int folder, const char* path, Words words, Words variables,
                                int flags) noexcept {
    return exec_unprofiled(real_execveat, folder, path, words, variables, flags);
}

MPIPROF_INTERPOSER int execv(const char* path, Words words) noexcept {
    return execve(path, words, environ);
}

MPIPROF_INTERPOSER int execvp(const char* file, Words words) noexcept {
    return execvpe(file, words, environ);
}

MPIPROF_INTERPOSER int execl(const char* path, const char* first, ...) noexcept {
    std::va_list rest;
    va_start(rest, first);
    const int result = with_listed_words(first, rest, [&](Words words) { return execv(path, words); });
    va_end(rest);
    return result;
}

MPIPROF_INTERPOSER int execlp(const char* file, const char* first, ...) noexcept {
    std::va_list rest;
    va_start(rest, first);
    const int result = with_listed_words(first, rest, [&](Words words) { return execvp(file, words); });
    va_end(rest);
    return result;
}

MPIPROF_INTERPOSER int execle(const char* path, const char* first, ...) noexcept {
    std::va_list rest;
    va_start(rest, first);
    const int result =
        with_listed_words(first, rest, [&](Words words) { return execve(path, words, va_arg(rest, Words)); });
    va_end(rest);
    return result;
}

}  // namespace mpiprof

#include "wrappers/crash/signal_stacks.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "wrappers/crash/interposed.hpp"

namespace mpiprof {
namespace {

using ThreadRoutine = void* (*)(void*);

constexpr std::size_t guard_size = 64 << 10;  // a whole page on every machine
constexpr std::size_t least_room = 512 << 10;
constexpr std::size_t most_room = 64 << 20;

/// Address space only, until a signal comes. The program's handler for SIGSEGV runs here too, so it is as
/// large as the stack that the handler would have had.
struct SignalStack {
    std::byte* room = nullptr;  ///< behind a guard
    std::size_t size = 0;
};

struct ThreadCall {
    ThreadRoutine routine;
    void* argument;
};

/// A new thread finds this in its signal stack, which nothing uses yet.
struct ThreadStart {
    ThreadCall call;
    SignalStack stack;
};

constinit Interposed<int(const stack_t*, stack_t*)> next_sigaltstack{"sigaltstack"};
constinit Interposed<int(pthread_t*, const pthread_attr_t*, ThreadRoutine, void*)> next_pthread_create{
    "pthread_create"};

constinit std::atomic<bool> providing{};
constinit pthread_key_t release_at_exit{};
constinit thread_local SignalStack own_stack;

SignalStack map_stack(std::size_t wanted) {
    const std::size_t size = std::clamp(wanted, least_room, most_room);
    void* const memory = mmap(nullptr, guard_size + size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) return size > least_room ? map_stack(least_room) : SignalStack{};
    madvise(memory, guard_size + size, MADV_NOHUGEPAGE);  // or one ThreadStart could cost 2 MiB
    mprotect(memory, guard_size, PROT_NONE);
    return {static_cast<std::byte*>(memory) + guard_size, size};
}

void unmap_stack(SignalStack stack) {
    munmap(stack.room - guard_size, guard_size + stack.size);
}

std::size_t thread_stack_size(const pthread_attr_t* attributes) {
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    std::size_t size = 0;
    pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &size);
    pthread_attr_destroy(&defaults);
    return size;
}

bool is_own(const stack_t& stack) {
    return own_stack.room != nullptr && stack.ss_sp == own_stack.room;
}

stack_t current_stack() {
    stack_t stack{};
    next_sigaltstack(nullptr, &stack);
    return stack;
}

void use_own_stack_if_none() {
    if (own_stack.room == nullptr || is_program_stack(current_stack())) return;
    const stack_t stack{.ss_sp = own_stack.room, .ss_size = own_stack.size};
    next_sigaltstack(&stack, nullptr);
}

void release_stack(void* /*room*/) {
    const stack_t none{.ss_flags = SS_DISABLE};
    if (is_own(current_stack()) && next_sigaltstack(&none, nullptr) != 0) return;
    unmap_stack(std::exchange(own_stack, {}));
}

[[gnu::noinline]] ThreadCall adopt_stack(void* room) {
    const ThreadStart start = *static_cast<ThreadStart*>(room);
    own_stack = start.stack;
    pthread_setspecific(release_at_exit, room);
    use_own_stack_if_none();
    return start.call;
}

/// Ends in a tail call, so that no profile shows it.
void* start_thread_with(void* room) {
    const auto [routine, argument] = adopt_stack(room);
    return routine(argument);
}

}  // namespace

void provide_signal_stacks() {
    rlimit limit{};
    getrlimit(RLIMIT_STACK, &limit);
    own_stack = map_stack(limit.rlim_cur);
    use_own_stack_if_none();
    providing = pthread_key_create(&release_at_exit, release_stack) == 0;
}

bool is_program_stack(const stack_t& stack) {
    return (stack.ss_flags & SS_DISABLE) == 0 && stack.ss_size != 0 && !is_own(stack);
}

MPIPROF_INTERPOSER int sigaltstack(const stack_t* stack, stack_t* previous) noexcept {
    const int result = next_sigaltstack(stack, previous);
    if (result == 0 && previous != nullptr && is_own(*previous)) *previous = {.ss_flags = SS_DISABLE};
    if (result == 0 && stack != nullptr) use_own_stack_if_none();
    return result;
}

MPIPROF_INTERPOSER int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                      ThreadRoutine routine, void* argument) noexcept {
    const SignalStack stack = providing ? map_stack(thread_stack_size(attributes)) : SignalStack{};
    if (stack.room == nullptr) return next_pthread_create(thread, attributes, routine, argument);
    *reinterpret_cast<ThreadStart*>(stack.room) = {{routine, argument}, stack};
    const int error = next_pthread_create(thread, attributes, start_thread_with, stack.room);
    if (error != 0) unmap_stack(stack);
    return error;
}

}  // namespace mpiprof

#include "wrappers/crash/signal_stacks.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <cstddef>

#include "wrappers/crash/interposed.hpp"

namespace mpiprof {
namespace {

using ThreadRoutine = void* (*)(void*);

/// Address space only, until a signal comes. The program's handler for SIGSEGV runs here too.
struct SignalStack {
    std::byte guard[64 << 10];  ///< a whole page on every machine
    std::byte room[512 << 10];
};

struct ThreadStart {
    ThreadRoutine routine;
    void* argument;
};

constinit Interposed<int(const stack_t*, stack_t*)> next_sigaltstack{"sigaltstack"};
constinit Interposed<int(pthread_t*, const pthread_attr_t*, ThreadRoutine, void*)> next_pthread_create{
    "pthread_create"};

constinit std::atomic<bool> providing{};
constinit pthread_key_t release_at_exit{};
constinit thread_local SignalStack* own_stack = nullptr;

SignalStack* map_stack() {
    void* const memory = mmap(nullptr, sizeof(SignalStack), PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
    mprotect(memory, sizeof SignalStack::guard, PROT_NONE);
    return static_cast<SignalStack*>(memory);
}

bool is_own(const stack_t& stack) {
    return own_stack != nullptr && stack.ss_sp == own_stack->room;
}

stack_t current_stack() {
    stack_t stack{};
    next_sigaltstack(nullptr, &stack);
    return stack;
}

void use_own_stack_if_none() {
    if (own_stack == nullptr || is_program_stack(current_stack())) return;
    const stack_t stack{.ss_sp = own_stack->room, .ss_size = sizeof own_stack->room};
    next_sigaltstack(&stack, nullptr);
}

void release_stack(void* stack) {
    const stack_t none{.ss_flags = SS_DISABLE};
    if (is_own(current_stack()) && next_sigaltstack(&none, nullptr) != 0) return;
    own_stack = nullptr;
    munmap(stack, sizeof(SignalStack));
}

/// A new thread finds what to run in its signal stack, which nothing uses yet.
ThreadStart& start_in(SignalStack* stack) {
    return *reinterpret_cast<ThreadStart*>(stack->room);
}

[[gnu::noinline]] ThreadStart adopt_stack(void* stack) {
    own_stack = static_cast<SignalStack*>(stack);
    const ThreadStart start = start_in(own_stack);
    pthread_setspecific(release_at_exit, stack);
    use_own_stack_if_none();
    return start;
}

/// Ends in a tail call, so that no profile shows it.
void* start_thread_with(void* stack) {
    const auto [routine, argument] = adopt_stack(stack);
    return routine(argument);
}

}  // namespace

void provide_signal_stacks() {
    own_stack = map_stack();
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
    SignalStack* const stack = providing ? map_stack() : nullptr;
    if (stack == nullptr) return next_pthread_create(thread, attributes, routine, argument);
    start_in(stack) = {routine, argument};
    const int error = next_pthread_create(thread, attributes, start_thread_with, stack);
    if (error != 0) munmap(stack, sizeof(SignalStack));
    return error;
}

}  // namespace mpiprof

#include "wrappers/inject/runtime/threads.hpp"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "wrappers/inject/runtime/machine.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

using ThreadRoutine = void* (*)(void*);
using ThreadCreator = int(pthread_t*, const pthread_attr_t*, ThreadRoutine, void*);

/// What an unwinder and its list of addresses need, and a second signal's frame on top of that.
constexpr std::ptrdiff_t profiler_room = 48 << 10;

struct ThreadCall {
    ThreadRoutine routine;
    void* argument;
};

/// A new thread finds this in its signal stack, which nothing uses yet.
struct ThreadStart {
    ThreadCall call;
    std::size_t stack_size;
};

constinit Interposed<int(const stack_t*, stack_t*)> next_sigaltstack{"sigaltstack"};
constinit Interposed<ThreadCreator> next_pthread_create{"pthread_create"};
constinit Interposed<int(pthread_t*, ThreadRoutine, void*)> next_thrd_create{"thrd_create"};
constinit ThreadCreator* libc_pthread_create = nullptr;

// Before glibc 2.34 these lie in libpthread. Linking that would tell the program that it has threads.
constinit Interposed<int(pthread_key_t*, void (*)(void*))> create_key{"pthread_key_create"};
constinit Interposed<int(pthread_key_t, const void*)> set_specific{"pthread_setspecific"};
constinit Interposed<int(const pthread_attr_t*, void**, std::size_t*)> get_stack{"pthread_attr_getstack"};
constinit Interposed<int(const pthread_attr_t*, std::size_t*)> get_stack_size{"pthread_attr_getstacksize"};
constinit Interposed<int(pthread_attr_t*, std::size_t)> set_stack_size{"pthread_attr_setstacksize"};

constinit std::size_t guard_size = 0;
constinit std::atomic<std::size_t> room_size{};  ///< 0 outside a run
constinit pthread_key_t release_at_exit{};
constinit bool sees_thread_ends = false;
constinit thread_local std::byte* own_room = nullptr;
constinit thread_local stack_t thread_stack{};  ///< roughly; empty where it is not known
constinit thread_local ThreadRoutine own_routine = nullptr;
constinit thread_local bool is_creating_thread = false;

/// With its guard, at most 128 KiB at every page size: it counts against ulimit -v and mlockall.
/// valgrind cannot deliver a fault twice, so there the program's handlers need room here as well.
std::size_t choose_room_size() {
    const std::size_t wanted = under_valgrind() ? 1 << 20 : 96 << 10;
    return wanted - wanted % guard_size;
}

/// Null where there is no memory; the thread then does without.
std::byte* map_room() {
    if (room_size == 0) return nullptr;
    const long memory = system_call(SYS_mmap, 0, guard_size + room_size, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory < 0) return nullptr;
    system_call(SYS_mprotect, memory, guard_size, PROT_NONE);
    return reinterpret_cast<std::byte*>(memory) + guard_size;
}

void unmap_room(std::byte* room) {
    system_call(SYS_munmap, room - guard_size, guard_size + room_size);
}

bool lies_on(const stack_t& stack, const void* address) {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(stack.ss_sp) <
           stack.ss_size;
}

/// Near the top of the thread's stack.
void note_thread_stack(std::size_t size) {
    constexpr std::size_t slack = 8 << 10;  // the program's first frames may lie a little higher than ours
    const auto top = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    thread_stack = {.ss_sp = reinterpret_cast<void*>(top - size), .ss_size = size + slack};
}

std::size_t stack_size_of(const pthread_attr_t* attributes) {
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    std::size_t size = 0;
    get_stack_size(attributes != nullptr ? attributes : &defaults, &size);
    pthread_attr_destroy(&defaults);
    return size;
}

stack_t own_stack() {
    return {.ss_sp = own_room, .ss_size = room_size};
}

bool is_own(const stack_t& stack) {
    return own_room != nullptr && stack.ss_sp == own_room;
}

stack_t current_stack() {
    stack_t stack{};
    system_call(SYS_sigaltstack, 0, &stack);
    return stack;
}

void use_own_stack_if_none() {
    if (own_room == nullptr || is_program_stack(current_stack())) return;
    const stack_t stack = own_stack();
    system_call(SYS_sigaltstack, &stack, 0);
}

void end_thread(void* /*unused*/) {
    call_hooks(&Hooks::thread_ends);
    if (own_room == nullptr) return;
    const stack_t none{.ss_flags = SS_DISABLE};
    if (is_own(current_stack()) && system_call(SYS_sigaltstack, &none, 0) != 0) return;
    unmap_room(std::exchange(own_room, nullptr));
}

void take_room(std::byte* room) {
    own_room = room;
    expect_thread_end();
    use_own_stack_if_none();
}

[[gnu::noinline]] ThreadCall enter_thread(void* room) {
    const auto [call, stack_size] = *static_cast<ThreadStart*>(room);
    own_routine = call.routine;
    note_thread_stack(stack_size);
    take_room(static_cast<std::byte*>(room));
    call_hooks(&Hooks::thread_begins);
    return call;
}

/// Ends in a tail call, so that no profile shows it.
void* start_thread_with(void* room) {
    const auto [routine, argument] = enter_thread(room);
    return routine(argument);
}

/// The auditor's reserve for thread-local variables comes out of every stack. A small one gets it back.
const pthread_attr_t* with_reserve_added(const pthread_attr_t* attributes, pthread_attr_t& copy) {
    constexpr std::size_t small_stack_size = 256 << 10;
    void* bottom = nullptr;
    std::size_t size = 0;
    if (attributes == nullptr || get_stack(attributes, &bottom, &size) != 0) return attributes;
    const bool brings_its_memory = reinterpret_cast<std::uintptr_t>(bottom) + size != 0;
    if (brings_its_memory || size == 0 || size > small_stack_size) return attributes;
    copy = *attributes;  // shares what the original owns, and so is never destroyed
    return set_stack_size(&copy, size + static_tls_reserve) == 0 ? &copy : attributes;
}

/// The next definition may be a sanitizer's, which then calls libc's, and so comes here a second time.
int create_thread(ThreadCreator* create, pthread_t* thread, const pthread_attr_t* attributes,
                  ThreadCall call) {
    std::byte* const room = sees_thread_ends && !is_creating_thread ? map_room() : nullptr;
    if (room == nullptr) return create(thread, attributes, call.routine, call.argument);
    *reinterpret_cast<ThreadStart*>(room) = {call, stack_size_of(attributes)};
    pthread_attr_t copy;
    is_creating_thread = true;
    const int error = create(thread, with_reserve_added(attributes, copy), start_thread_with, room);
    is_creating_thread = false;
    if (error != 0) unmap_room(room);
    return error;
}

int create_hidden_thread(pthread_t* thread, const pthread_attr_t* attributes, ThreadRoutine routine,
                         void* argument) {
    return create_thread(libc_pthread_create, thread, attributes, {routine, argument});
}

struct FirstDelivery {
    bool is_open = false;
    siginfo_t info{};
    stack_t alternate_stack{};
    SignalMask interrupted_mask = 0;
    SignalMask handler_mask = 0;
};

constinit thread_local FirstDelivery first_delivery;

bool is_fault(const siginfo_t& info) {
    constexpr SignalMask faults =
        mask_of(SIGILL) | mask_of(SIGTRAP) | mask_of(SIGBUS) | mask_of(SIGFPE) | mask_of(SIGSEGV);
    return info.si_code > 0 && (mask_of(info.si_signo) & faults) != 0;
}

/// The return from a handler sets the stack that its context names, where the kernel then allows that.
void switch_alternate_stack(const stack_t& stack, ucontext_t& context) {
    context.uc_stack = stack;
    context.uc_stack.ss_flags &= ~SS_ONSTACK;
    machine::set_alternate_stack(context.uc_stack);
}

/// After true, the handler must return at once. A disabled `stack` means the one that was interrupted.
bool redeliver_on(const stack_t& stack, const siginfo_t& info, ucontext_t& context) {
    const SignalMask handler_mask = change_mask(SIG_SETMASK, all_signals);
    // qemu takes a queued fault for one of its own, so a fault travels as a signal that was sent.
    siginfo_t sent = info;
    if (is_fault(info)) sent.si_code = SI_QUEUE;
    if (!queue_again(sent)) {
        change_mask(SIG_SETMASK, handler_mask);
        return false;
    }
    first_delivery = {true, info, context.uc_stack, interrupted_mask(context), handler_mask};
    interrupted_mask(context) = all_signals & ~mask_of(info.si_signo);
    switch_alternate_stack(stack, context);
    return true;
}

}  // namespace

bool is_redelivered() {
    return first_delivery.is_open;
}

SignalMask finish_redelivery(siginfo_t& info, ucontext_t& context) {
    change_mask(SIG_SETMASK, all_signals);
    first_delivery.is_open = false;
    if (is_fault(first_delivery.info)) info = first_delivery.info;
    interrupted_mask(context) = first_delivery.interrupted_mask;
    switch_alternate_stack(first_delivery.alternate_stack, context);
    return first_delivery.handler_mask;
}

void find_thread_functions() {
    next_sigaltstack.find();
    next_pthread_create.find_or_withdraw();
    next_thrd_create.find_or_withdraw();
}

void provide_signal_stacks() {
    guard_size = getauxval(AT_PAGESZ);
    sees_thread_ends = set_specific.find() != nullptr && get_stack.find() != nullptr &&
                       get_stack_size.find() != nullptr && set_stack_size.find() != nullptr &&
                       create_key(&release_at_exit, end_thread) == 0;
    room_size = choose_room_size();
    take_room(map_room());
    constexpr rlim_t largest_stack = rlim_t{64} << 30;
    rlimit limit{};
    getrlimit(RLIMIT_STACK, &limit);
    note_thread_stack(std::min(limit.rlim_cur, largest_stack));
}

bool is_program_stack(const stack_t& stack) {
    return (stack.ss_flags & SS_DISABLE) == 0 && stack.ss_size != 0 && !is_own(stack);
}

bool has_room_for_signal(const ucontext_t& context) {
    const stack_t& alternate = context.uc_stack;
    return !lies_on(alternate, &context) ||
           reinterpret_cast<const std::byte*>(&context) - static_cast<std::byte*>(alternate.ss_sp) >=
               profiler_room;
}

bool redeliver_for_program(bool wants_alternate_stack, const siginfo_t& info, ucontext_t& context) {
    const stack_t& alternate = context.uc_stack;
    const auto* const interrupted =
        reinterpret_cast<const void*>(machine::stack_pointer(context.uc_mcontext));
    if (under_valgrind() || !lies_on(alternate, &context) || lies_on(alternate, interrupted)) return false;
    // A runtime with small stacks of its own, such as Go's, sees ours by a raw system call and relies on it.
    if (wants_alternate_stack && (!is_own(alternate) || !lies_on(thread_stack, interrupted))) return false;
    return redeliver_on({.ss_flags = SS_DISABLE}, info, context);
}

std::uintptr_t thread_routine() {
    return reinterpret_cast<std::uintptr_t>(own_routine);
}

void expect_thread_end() {
    if (sees_thread_ends) set_specific(release_at_exit, &release_at_exit);
}

void run_on_signal_stack(void (*work)(const siginfo_t&, ucontext_t&), siginfo_t* info, ucontext_t* context) {
    if (own_room == nullptr) return;
    const auto* const frame = static_cast<const std::byte*>(__builtin_frame_address(0));
    if (lies_on(own_stack(), frame)) {
        if (frame - own_room >= profiler_room) work(*info, *context);
    } else if (!is_redelivered()) {
        // The program's own alternate stack may be too small, and has no guard.
        redeliver_on(own_stack(), *info, *context);
        return;
    }
    if (is_redelivered()) finish_redelivery(*info, *context);
}

void follow_hidden_threads() {
    libc_pthread_create = redirect_in_libc("pthread_create", create_hidden_thread);
}

MPIPROF_INTERPOSER int sigaltstack(const stack_t* stack, stack_t* previous) noexcept {
    const int result = next_sigaltstack(stack, previous);
    if (result == 0 && previous != nullptr && is_own(*previous)) *previous = {.ss_flags = SS_DISABLE};
    if (result == 0 && stack != nullptr) use_own_stack_if_none();
    return result;
}

MPIPROF_INTERPOSER int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                      ThreadRoutine routine, void* argument) noexcept {
    return create_thread(next_pthread_create.find(), thread, attributes, {routine, argument});
}

/// C11's threads do not pass through pthread_create. Their routine returns an int, which the tail call keeps.
MPIPROF_INTERPOSER int thrd_create(pthread_t* thread, ThreadRoutine routine, void* argument) {
    const auto create = [](pthread_t* id, const pthread_attr_t* /*none*/, ThreadRoutine start, void* data) {
        return next_thrd_create(id, start, data);
    };
    return create_thread(create, thread, nullptr, {routine, argument});
}

}  // namespace mpiprof

#include "wrappers/inject/crash/dispositions.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "wrappers/inject/crash/interposed.hpp"
#include "wrappers/inject/crash/redelivery.hpp"
#include "wrappers/inject/crash/signal_stacks.hpp"

namespace mpiprof {
namespace {

using Action = struct sigaction;
using Installer = Interposed<sighandler_t(int, sighandler_t)>;

constexpr std::array crash_signals{SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV};

/// The kernel keeps the program's mask and its other flags, and applies them as ever.
constexpr unsigned replaced_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;

struct ProgramAction {
    std::atomic<SignalHandler> handler;
    std::atomic<unsigned> flags;
};

constinit std::array<ProgramAction, NSIG> program_actions{};
constinit std::atomic<SignalHandler> recording_handler{};
/// A child of vfork shares this memory but not the dispositions, so it must leave the table alone.
constinit std::atomic<pid_t> table_owner{};

constinit Interposed<int(int, const Action*, Action*)> next_sigaction{"sigaction"};
/// For our own calls. They are not meant for other interposers, and come before a sanitizer's is ready.
constinit Interposed<int(int, const Action*, Action*)> libc_sigaction{"__sigaction"};
#define MPIPROF_DECLARE_NEXT(name) constinit Installer next_##name{#name};
MPIPROF_FOR_EACH_INSTALLER(MPIPROF_DECLARE_NEXT)  // NOLINT(bugprone-reserved-identifier)

ProgramAction& action_of(int signal) {
    return program_actions[static_cast<std::size_t>(signal)];
}

/// In front of a handler with SA_ONSTACK for any other signal. In a thread that has no alternate stack of the
/// program's, that must have the thread's own stack and not our small one.
void on_other_signal(int signal, siginfo_t* info, void* interrupted) {
    ucontext_t& context = *static_cast<ucontext_t*>(interrupted);
    if (is_redelivered()) change_mask(SIG_SETMASK, finish_redelivery(*info, context));
    if (redeliver_for_program(true, *info, context)) return;
    const Disposition disposition = program_disposition(signal);
    if (disposition.once) stop_intercepting(signal);
    disposition.handler(signal, info, interrupted);
}

bool is_ours(const Action& action) {
    return action.sa_sigaction == on_other_signal ||
           (action.sa_sigaction != nullptr && action.sa_sigaction == recording_handler);
}

bool is_crash_signal(int signal) {
    return std::ranges::find(crash_signals, signal) != crash_signals.end();
}

void replace_flags(Action& action, unsigned flags) {
    const unsigned kept = static_cast<unsigned>(action.sa_flags) & ~replaced_flags;
    action.sa_flags = static_cast<int>(kept | (flags & replaced_flags));
}

/// Moves whatever libc has just installed from the kernel into the table. For a signal that is no crash
/// that is only `stack_user`, the handler that the program has asked to run on an alternate stack.
void step_in_front(int signal, SignalHandler stack_user = nullptr) {
    const KeptErrno kept;
    Action action{};
    const bool is_crash = is_crash_signal(signal);
    if ((!is_crash && stack_user == nullptr) || table_owner != getpid()) return;
    if (libc_sigaction(signal, nullptr, &action) != 0) return;
    // An ignored signal must stay so in the kernel, to be inherited across exec.
    if (action.sa_handler == SIG_IGN || is_ours(action)) return;
    if (!is_crash && action.sa_sigaction != stack_user) return;

    const auto flags = static_cast<unsigned>(action.sa_flags);
    action_of(signal).handler = action.sa_sigaction;
    action_of(signal).flags = flags;
    const bool needs_own_stack = signal == SIGSEGV || action.sa_handler == SIG_DFL;
    replace_flags(action, SA_SIGINFO | (needs_own_stack ? SA_ONSTACK : flags & SA_ONSTACK));
    action.sa_sigaction = is_crash ? recording_handler.load() : on_other_signal;
    libc_sigaction(signal, &action, nullptr);
}

void show_program_action(int signal, Action& action) {
    if (!is_ours(action)) return;
    action.sa_sigaction = action_of(signal).handler;
    replace_flags(action, action_of(signal).flags);
}

sighandler_t install(Installer& installer, int signal, sighandler_t handler) {
    Action previous{};
    previous.sa_handler = installer(signal, handler);
    show_program_action(signal, previous);
    step_in_front(signal);
    return previous.sa_handler;
}

}  // namespace

void find_signal_functions() {
    next_sigaction.find();
    libc_sigaction.find();
#define MPIPROF_FIND_NEXT(name) next_##name.find();
    MPIPROF_FOR_EACH_INSTALLER(MPIPROF_FIND_NEXT)
}

void intercept_crash_signals(SignalHandler recorder) {
    recording_handler = recorder;
    table_owner = getpid();
    pthread_atfork(nullptr, nullptr, [] { table_owner = getpid(); });
    for (const int signal : crash_signals) step_in_front(signal);
}

bool is_intercepted(int signal) {
    Action action{};
    return libc_sigaction(signal, nullptr, &action) == 0 && is_ours(action);
}

Disposition program_disposition(int signal) {
    const unsigned flags = action_of(signal).flags;
    return {action_of(signal).handler, (flags & SA_ONSTACK) != 0, (flags & SA_RESETHAND) != 0};
}

void forget_program_handler(int signal) {
    action_of(signal).handler = nullptr;
}

void stop_intercepting(int signal) {
    const Action by_default{};
    libc_sigaction(signal, &by_default, nullptr);
}

MPIPROF_INTERPOSER int sigaction(int number, const Action* action, Action* previous) noexcept {
    const SignalHandler stack_user =
        action != nullptr && (action->sa_flags & SA_ONSTACK) != 0 ? action->sa_sigaction : nullptr;
    const int result = next_sigaction(number, action, previous);
    if (result == 0 && previous != nullptr) show_program_action(number, *previous);
    if (result == 0 && action != nullptr) step_in_front(number, stack_user);
    return result;
}

#define MPIPROF_INTERPOSE_INSTALLER(name)                                             \
    MPIPROF_INTERPOSER sighandler_t name(int number, sighandler_t handler) noexcept { \
        return install(next_##name, number, handler);                                 \
    }
MPIPROF_FOR_EACH_INSTALLER(MPIPROF_INTERPOSE_INSTALLER)  // NOLINT(bugprone-reserved-identifier)

}  // namespace mpiprof

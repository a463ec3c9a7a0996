#include "wrappers/inject/runtime/signals.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "wrappers/inject/runtime/guard.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/threads.hpp"

/// libc's functions that take a signal and a handler, and return the previous one.
/// __sysv_signal is what signal() means in a program compiled with -std=c99.
#define MPIPROF_FOR_EACH_INSTALLER(DO) \
    DO(signal) DO(ssignal) DO(bsd_signal) DO(sysv_signal) DO(__sysv_signal) DO(sigset)

namespace mpiprof {
namespace {

using Action = struct sigaction;
using MaskChanger = int(int, const sigset_t*, sigset_t*);
using Installer = Interposed<sighandler_t(int, sighandler_t)>;

constexpr std::array crash_signals{SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV};

/// The kernel keeps the program's mask and its other flags, and applies them as ever.
constexpr unsigned replaced_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;

struct ProgramAction {
    std::atomic<SignalHandler> handler;
    std::atomic<unsigned> flags;
};

constinit std::array<ProgramAction, NSIG> program_actions{};
constinit SignalHandler crash_handler = nullptr;
constinit int reserved_signal = 0;
constinit Action reserved_action{};                         ///< what the program believes that signal to do
constinit std::atomic<SignalMask> changed_handler_masks{};  ///< the signals whose sa_mask differs in that one
using TimerStopper = void();
constinit TimerStopper* stop_reserving_timer = nullptr;
constinit std::atomic<bool> is_given_back{};
constinit thread_local bool has_given_back = false;

constinit Interposed<int(int, const Action*, Action*)> next_sigaction{"sigaction"};
/// For our own calls. They are not meant for other interposers, and come before a sanitizer's is ready.
constinit Interposed<int(int, const Action*, Action*)> libc_sigaction{"__sigaction"};
constinit Interposed<MaskChanger> next_sigprocmask{"sigprocmask"};
constinit Interposed<MaskChanger> next_pthread_sigmask{"pthread_sigmask"};
constinit MaskChanger* libc_sigprocmask = nullptr;
constinit MaskChanger* libc_pthread_sigmask = nullptr;
#define MPIPROF_DECLARE_NEXT(name) constinit Installer next_##name{#name};
MPIPROF_FOR_EACH_INSTALLER(MPIPROF_DECLARE_NEXT)  // NOLINT(bugprone-reserved-identifier)

ProgramAction& action_of(int signal) {
    return program_actions[static_cast<std::size_t>(signal)];
}

/// The mask that the program believes a thread to have. Programs block all real-time signals or none, so the
/// reserved one goes with its neighbours, whose state follows new threads and longjmp.
SignalMask believed_mask(SignalMask mask) {
    const SignalMask neighbours = mask_of(reserved_signal - 1) | mask_of(reserved_signal + 1);
    return (mask & neighbours) == neighbours ? mask | mask_of(reserved_signal)
                                             : mask & ~mask_of(reserved_signal);
}

/// Returns the thread's mask as it must be from now on.
SignalMask give_back_in_thread(SignalMask mask) {
    is_given_back = true;
    if (std::exchange(has_given_back, true)) return mask;
    stop_reserving_timer();
    return believed_mask(mask);
}

/// Whether this change of the mask sets the reserved signal apart from its neighbours.
bool singles_out_reserved(int how, SignalMask set) {
    const SignalMask three = mask_of(reserved_signal - 1) * 7;
    if ((set & three) == 0 || (set & three) == three) return false;
    const SignalMask before = believed_mask(change_mask(SIG_BLOCK, 0));
    const SignalMask after = how == SIG_BLOCK ? before | set : how == SIG_UNBLOCK ? before & ~set : set;
    return after != believed_mask(after);
}

/// Lets the kernel choose another thread for a signal, or keep it pending.
void send_on(const siginfo_t& info) {
    const long process = system_call(SYS_getpid);
    if (info.si_code == SI_TKILL) {
        queue_again(info);
    } else if (system_call(SYS_rt_sigqueueinfo, process, info.si_signo, &info) != 0) {
        system_call(SYS_kill, process, info.si_signo);  // only the first thread may pass for another sender
    }
}

/// In front of a handler with SA_ONSTACK for any other signal. In a thread that has no alternate stack of the
/// program's, that must have the thread's own stack and not our small one.
void on_other_signal(int signal, siginfo_t* info, void* interrupted) {
    ucontext_t& context = *static_cast<ucontext_t*>(interrupted);
    if (is_redelivered()) change_mask(SIG_SETMASK, finish_redelivery(*info, context));
    if (redeliver_for_program(true, *info, context)) return;
    const Disposition disposition = program_disposition(signal);
    if (disposition.once) stop_intercepting(signal);
    if (reserved_signal != 0 && !is_given_back && has_room_for_signal(context))
        change_mask(SIG_UNBLOCK, mask_of(reserved_signal));
    disposition.handler(signal, info, interrupted);
}

void on_crash_signal(int signal, siginfo_t* info, void* interrupted) {
    ucontext_t& context = *static_cast<ucontext_t*>(interrupted);
    if (guard_takes(*info)) return;
    if (is_redelivered()) change_mask(SIG_SETMASK, finish_redelivery(*info, context));
    crash_handler(signal, info, interrupted);
}

bool is_ours(const Action& action) {
    return action.sa_sigaction == on_other_signal || action.sa_sigaction == on_crash_signal;
}

bool is_reserved(int signal) {
    return signal == reserved_signal && signal != 0 && !borrows_memory();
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
    if ((!is_crash && stack_user == nullptr) || crash_handler == nullptr || borrows_memory()) return;
    if (libc_sigaction(signal, nullptr, &action) != 0) return;
    // An ignored signal must stay so in the kernel, to be inherited across exec.
    if (action.sa_handler == SIG_IGN || is_ours(action)) return;
    if (!is_crash && action.sa_sigaction != stack_user) return;

    const auto flags = static_cast<unsigned>(action.sa_flags);
    action_of(signal).handler = action.sa_sigaction;
    action_of(signal).flags = flags;
    const bool needs_own_stack = signal == SIGSEGV || action.sa_handler == SIG_DFL;
    replace_flags(action, SA_SIGINFO | (needs_own_stack ? SA_ONSTACK : flags & SA_ONSTACK));
    action.sa_sigaction = is_crash ? on_crash_signal : on_other_signal;
    libc_sigaction(signal, &action, nullptr);
}

void show_program_action(int signal, Action& action) {
    if (!is_ours(action)) return;
    action.sa_sigaction = action_of(signal).handler;
    replace_flags(action, action_of(signal).flags);
}

sighandler_t install(Installer& installer, int signal, sighandler_t handler) {
    if (is_reserved(signal)) return std::exchange(reserved_action.sa_handler, handler);
    Action previous{};
    previous.sa_handler = installer(signal, handler);
    if (previous.sa_handler != SIG_ERR && !borrows_memory()) changed_handler_masks &= ~mask_of(signal);
    show_program_action(signal, previous);
    step_in_front(signal);
    return previous.sa_handler;
}

int change_program_mask(MaskChanger* change, int how, const sigset_t* set, sigset_t* previous) {
    // Under a sanitizer, one call comes here twice. The kernel reads only the first word of a set.
    constexpr SignalMask seen_mark = 0x6d70'6970'726f'6621;
    if (reserved_signal == 0 || has_given_back || (set != nullptr && set->__val[1] == seen_mark))
        return change(how, set, previous);
    if ((is_given_back || (set != nullptr && singles_out_reserved(how, set->__val[0]))) &&
        !borrows_memory()) {
        change_mask(SIG_SETMASK, give_back_in_thread(change_mask(SIG_BLOCK, 0)));
        return change(how, set, previous);
    }
    sigset_t allowed;
    if (set != nullptr && how != SIG_UNBLOCK) {
        allowed = *set;
        allowed.__val[0] &= ~mask_of(reserved_signal);
        allowed.__val[1] = seen_mark;
        set = &allowed;
    }
    const int result = change(how, set, previous);
    // glibc's sigfillset sets only the first word too, so a later set at this place could inherit the mark.
    *static_cast<volatile SignalMask*>(&allowed.__val[1]) = 0;
    if (result == 0 && previous != nullptr) previous->__val[0] = believed_mask(previous->__val[0]);
    return result;
}

int hidden_sigprocmask(int how, const sigset_t* set, sigset_t* previous) {
    return change_program_mask(libc_sigprocmask, how, set, previous);
}

int hidden_pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) {
    return change_program_mask(libc_pthread_sigmask, how, set, previous);
}

/// A sanitizer, or a library that was loaded with RTLD_DEEPBIND, gets here. Behind its handler for faults, no
/// stack could be walked safely.
int hidden_sigaction(int signal, const Action* action, Action* previous) {
    const int result = libc_sigaction(signal, action, previous);
    if (result != 0 || !is_crash_signal(signal)) return result;
    if (previous != nullptr) show_program_action(signal, *previous);
    if (action != nullptr) step_in_front(signal);
    return result;
}

/// The reserved signal interrupts the program's handlers whatever their masks, or their time would go to the
/// code that they interrupted. But one on an alternate stack begins with it blocked; see on_other_signal.
int set_program_action(int signal, const Action* action, Action* previous) {
    if (reserved_signal == 0 || signal < 1 || signal >= NSIG) return next_sigaction(signal, action, previous);
    const SignalMask reserved = mask_of(reserved_signal);
    const bool was_changed = (changed_handler_masks & mask_of(signal)) != 0;
    Action own = action != nullptr ? *action : Action{};
    const bool blocks = (own.sa_mask.__val[0] & reserved) != 0;
    // Some programs leave garbage in sa_mask, so it counts only once they handle the reserved signal.
    const bool singles_out = own.sa_mask.__val[0] != believed_mask(own.sa_mask.__val[0]);
    if (singles_out && reserved_action.sa_handler != SIG_DFL && !borrows_memory()) is_given_back = true;
    const bool changes =
        !is_given_back && ((own.sa_flags & SA_ONSTACK) != 0 ? !blocks && !is_crash_signal(signal) : blocks);
    if (changes) own.sa_mask.__val[0] ^= reserved;
    const int result = next_sigaction(signal, action != nullptr ? &own : nullptr, previous);
    if (result == 0 && previous != nullptr && was_changed) previous->sa_mask.__val[0] ^= reserved;
    if (result == 0 && action != nullptr && changes != was_changed && !borrows_memory())
        changed_handler_masks ^= mask_of(signal);
    return result;
}

}  // namespace

void find_signal_functions() {
    find_all(next_sigaction, libc_sigaction, next_sigprocmask);
    next_pthread_sigmask.find_or_withdraw();
#define MPIPROF_FIND_NEXT(name) next_##name.find();
    MPIPROF_FOR_EACH_INSTALLER(MPIPROF_FIND_NEXT)
}

void intercept_crash_signals(SignalHandler handler) {
    crash_handler = handler;
    for (const int signal : crash_signals) step_in_front(signal);
}

void reserve_signal(int number, SignalHandler handler, void (*stop_timer)()) {
    stop_reserving_timer = stop_timer;
    Action action{};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
    action.sa_mask.__val[0] = all_signals;
    libc_sigaction(number, &action, &reserved_action);
    show_program_action(number, reserved_action);
    reserved_signal = number;
    redirect_in_libc("sigaction", hidden_sigaction);
    libc_sigprocmask = redirect_in_libc("sigprocmask", hidden_sigprocmask);
    libc_pthread_sigmask = redirect_in_libc("pthread_sigmask", hidden_pthread_sigmask);
}

bool is_signal_given_back() {
    return is_given_back;
}

void give_signal_back(ucontext_t& context) {
    interrupted_mask(context) = give_back_in_thread(interrupted_mask(context));
}

void pass_to_program(siginfo_t* info, ucontext_t* context) {
    const int number = info->si_signo;
    if (!has_given_back && (believed_mask(interrupted_mask(*context)) & mask_of(number)) != 0) {
        give_signal_back(*context);
        return send_on(*info);
    }
    const Action action = reserved_action;
    if (action.sa_handler == SIG_DFL) {
        stop_intercepting(number);
        std::raise(number);
        change_mask(SIG_UNBLOCK, mask_of(number));
    } else if (action.sa_handler != SIG_IGN) {
        change_mask(SIG_SETMASK, interrupted_mask(*context) | action.sa_mask.__val[0] | mask_of(number));
        action.sa_sigaction(number, info, context);
    }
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
    if (is_reserved(number)) {
        const Action before = std::exchange(reserved_action, action != nullptr ? *action : reserved_action);
        if (previous != nullptr) *previous = before;
        return 0;
    }
    const SignalHandler stack_user =
        action != nullptr && (action->sa_flags & SA_ONSTACK) != 0 ? action->sa_sigaction : nullptr;
    const int result = set_program_action(number, action, previous);
    if (result == 0 && previous != nullptr) show_program_action(number, *previous);
    if (result == 0 && action != nullptr) step_in_front(number, stack_user);
    return result;
}

MPIPROF_INTERPOSER int sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
    return change_program_mask(next_sigprocmask.find(), how, set, previous);
}

MPIPROF_INTERPOSER int pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
    return change_program_mask(next_pthread_sigmask.find(), how, set, previous);
}

#define MPIPROF_INTERPOSE_INSTALLER(name)                                             \
    MPIPROF_INTERPOSER sighandler_t name(int number, sighandler_t handler) noexcept { \
        return install(next_##name, number, handler);                                 \
    }
MPIPROF_FOR_EACH_INSTALLER(MPIPROF_INTERPOSE_INSTALLER)  // NOLINT(bugprone-reserved-identifier)

}  // namespace mpiprof

#include "wrappers/inject/gperftools/signals.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "wrappers/inject/crash/interposed.hpp"
#include "wrappers/inject/crash/kernel_signals.hpp"
#include "wrappers/inject/crash/profiler_hooks.hpp"
#include "wrappers/inject/gperftools/profiler.hpp"
#include "wrappers/inject/gperftools/timers.hpp"
#include "wrappers/inject/gperftools/walker.hpp"
#include "wrappers/system/gentle_kill.hpp"

namespace mpiprof {
namespace {

using SignalAction = struct sigaction;
using HandlerInstaller = Interposed<sighandler_t(int, sighandler_t)>;
using MaskChanger = Interposed<int(int, const sigset_t*, sigset_t*)>;

constexpr std::array ending_signals{SIGHUP,      SIGINT,    SIGQUIT, SIGTRAP, SIGUSR1, SIGUSR2,
                                    SIGPIPE,     SIGALRM,   SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS,
                                    gentle_kill, SIGVTALRM, SIGIO,   SIGPWR};

constinit Interposed<int(int, const SignalAction*, SignalAction*)> next_sigaction{"sigaction"};
constinit MaskChanger next_sigprocmask{"sigprocmask"};
constinit MaskChanger next_pthread_sigmask{"pthread_sigmask"};
#define MPIPROF_DECLARE_NEXT(name) constinit HandlerInstaller next_##name{#name};
MPIPROF_FOR_EACH_INSTALLER(MPIPROF_DECLARE_NEXT)  // NOLINT(bugprone-reserved-identifier)

constinit bool has_taken_over = false;

/// What the program believes the sample signal to do. It applies where none of our timers sent that.
constinit SignalAction program_sample_action{};

void save_and_die(int number) {
    mpiprof_before_death();
    const SignalAction by_default{};
    next_sigaction(number, &by_default, nullptr);
    std::raise(number);
    change_mask(SIG_SETMASK, all_signals & ~mask_of(number));
}

void stand_in_for_default(int number) {
    if (!has_taken_over || std::ranges::find(ending_signals, number) == ending_signals.end()) return;
    const KeptErrno kept;
    SignalAction action{};
    if (next_sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
    action.sa_handler = save_and_die;
    action.sa_flags = SA_ONSTACK;
    sigfillset(&action.sa_mask);
    next_sigaction(number, &action, nullptr);
}

void on_sample_signal(int number, siginfo_t* info, void* interrupted) {
    auto* const context = static_cast<ucontext_t*>(interrupted);
    if (is_sample(*info)) return mpiprof_run_on_signal_stack(take_sample, info, context);
    if (is_invitation(*info)) return mpiprof_adopt_thread(context);
    const SignalAction action = program_sample_action;
    if (action.sa_handler == SIG_DFL) return save_and_die(number);
    if (action.sa_handler == SIG_IGN) return;
    change_mask(SIG_SETMASK, interrupted_mask(*context) | action.sa_mask.__val[0] | mask_of(number));
    action.sa_sigaction(number, info, context);
}

bool is_taken(int number) {
    return number == sample_signal && is_profiled_process();
}

sighandler_t install_handler(HandlerInstaller& installer, int number, sighandler_t handler) {
    if (is_taken(number)) return std::exchange(program_sample_action.sa_handler, handler);
    const sighandler_t previous = installer(number, handler);
    stand_in_for_default(number);
    return previous == save_and_die ? SIG_DFL : previous;
}

int change_program_mask(MaskChanger& changer, int how, const sigset_t* set, sigset_t* previous) {
    // libunwind blocks every signal around its locks, and so would shut out the guard against its faults.
    if (is_walking()) return 0;
    sigset_t allowed;
    if (set != nullptr && how != SIG_UNBLOCK) {
        allowed = *set;
        sigdelset(&allowed, sample_signal);
        set = &allowed;
    }
    const int result = changer(how, set, previous);
    // Programs block all real-time signals or none. The neighbour's state follows threads and longjmp.
    if (result == 0 && previous != nullptr && sigismember(previous, sample_signal - 1) == 1)
        sigaddset(previous, sample_signal);
    return result;
}

}  // namespace

void find_signal_functions() {
    next_sigaction.find();
    next_sigprocmask.find();
    next_pthread_sigmask.find_or_withdraw();
#define MPIPROF_FIND_NEXT(name) next_##name.find();
    MPIPROF_FOR_EACH_INSTALLER(MPIPROF_FIND_NEXT)
}

void take_over_signals() {
    SignalAction action{};
    action.sa_sigaction = on_sample_signal;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
    action.sa_mask.__val[0] = all_signals;
    next_sigaction(sample_signal, &action, &program_sample_action);
    has_taken_over = true;
    for (const int number : ending_signals) stand_in_for_default(number);
}

MPIPROF_INTERPOSER int sigaction(int number, const SignalAction* action, SignalAction* previous) noexcept {
    if (is_taken(number)) {
        const SignalAction before = program_sample_action;
        if (action != nullptr) program_sample_action = *action;
        if (previous != nullptr) *previous = before;
        return 0;
    }
    const int result = next_sigaction(number, action, previous);
    if (result == 0 && previous != nullptr && previous->sa_handler == save_and_die) *previous = {};
    if (result == 0 && action != nullptr) stand_in_for_default(number);
    return result;
}

#define MPIPROF_INTERPOSE_INSTALLER(name)                                             \
    MPIPROF_INTERPOSER sighandler_t name(int number, sighandler_t handler) noexcept { \
        return install_handler(next_##name, number, handler);                         \
    }
MPIPROF_FOR_EACH_INSTALLER(MPIPROF_INTERPOSE_INSTALLER)  // NOLINT(bugprone-reserved-identifier)

MPIPROF_INTERPOSER int sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
    return change_program_mask(next_sigprocmask, how, set, previous);
}

MPIPROF_INTERPOSER int pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
    return change_program_mask(next_pthread_sigmask, how, set, previous);
}

}  // namespace mpiprof

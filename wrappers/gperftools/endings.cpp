// Saves the profile at every end of the process but SIGKILL. The program sees none of it: a handler
// stands in for the default action of each fatal signal, and reads as SIG_DFL. Crashes and MPI_Abort
// are left to the crash recorder, which calls mpiprof_before_death.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "wrappers/crash/interposed.hpp"
#include "wrappers/gperftools/profiler.hpp"
#include "wrappers/system/gentle_kill.hpp"

MPIPROF_INTERPOSER void mpiprof_before_death();

namespace mpiprof {
namespace {

using SignalAction = struct sigaction;
using HandlerInstaller = Interposed<sighandler_t(int, sighandler_t)>;

constexpr std::array ending_signals{SIGHUP,      SIGINT,    SIGQUIT, SIGTRAP, SIGUSR1, SIGUSR2,
                                    SIGPIPE,     SIGALRM,   SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS,
                                    gentle_kill, SIGVTALRM, SIGIO,   SIGPWR};

constinit Interposed<int(int, const SignalAction*, SignalAction*)> real_sigaction{"sigaction"};
constinit HandlerInstaller real_signal{"signal"};
constinit HandlerInstaller real_sysv_signal{"__sysv_signal"};
constinit Interposed<void(int)> real_exit{"_exit"};
void (*next_before_death)() = nullptr;
constinit bool profiling = false;

void save_and_die(int number) {
    mpiprof_before_death();
    const SignalAction by_default{};
    real_sigaction(number, &by_default, nullptr);
    std::raise(number);
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, number);
    pthread_sigmask(SIG_SETMASK, &others, nullptr);
}

void stand_in_for_default(int number) {
    if (!profiling || std::ranges::find(ending_signals, number) == ending_signals.end()) return;
    SignalAction action{};
    if (real_sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
    action.sa_handler = save_and_die;
    action.sa_flags = 0;
    sigfillset(&action.sa_mask);
    real_sigaction(number, &action, nullptr);
}

/// A program that resets every signal would die of the next sample.
bool would_disarm_sampling(int number, sighandler_t handler) {
    return profiling && number == SIGPROF && handler == SIG_DFL;
}

sighandler_t install_handler(HandlerInstaller& installer, int number, sighandler_t handler) {
    if (would_disarm_sampling(number, handler)) return SIG_DFL;
    const sighandler_t previous = installer(number, handler);
    stand_in_for_default(number);
    return previous == save_and_die ? SIG_DFL : previous;
}

[[gnu::constructor]] void enter_process() {
    const int program_errno = errno;
    real_sigaction.find();
    real_signal.find();
    real_sysv_signal.find();
    real_exit.find();
    next_before_death = reinterpret_cast<void (*)()>(dlsym(RTLD_NEXT, "mpiprof_before_death"));
    dlerror();
    profiling = start_profiling();
    for (const int number : ending_signals) stand_in_for_default(number);
    std::at_quick_exit(finish_profiling);
    errno = program_errno;
}

[[gnu::destructor]] void leave_process() {
    finish_profiling();
}

}  // namespace

MPIPROF_INTERPOSER int sigaction(int number, const SignalAction* action, SignalAction* previous) noexcept {
    if (action != nullptr && would_disarm_sampling(number, action->sa_handler)) action = nullptr;
    const int result = real_sigaction(number, action, previous);
    if (result == 0 && previous != nullptr && previous->sa_handler == save_and_die) *previous = {};
    if (result == 0 && action != nullptr) stand_in_for_default(number);
    return result;
}

MPIPROF_INTERPOSER sighandler_t signal(int number, sighandler_t handler) noexcept {
    return install_handler(real_signal, number, handler);
}

// NOLINTBEGIN(bugprone-reserved-identifier)
MPIPROF_INTERPOSER sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
    return install_handler(real_sysv_signal, number, handler);
}

MPIPROF_INTERPOSER void _exit(int status) {
    finish_profiling();
    real_exit(status);
    __builtin_unreachable();
}

MPIPROF_INTERPOSER void _Exit(int status) noexcept {
    _exit(status);
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace mpiprof

void mpiprof_before_death() {
    mpiprof::finish_profiling();
    if (mpiprof::next_before_death != nullptr) mpiprof::next_before_death();
}

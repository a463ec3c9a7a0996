#include "wrappers/rank/relay.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <tuple>

namespace mpiprof {
namespace {

sigset_t every_signal() {
    sigset_t signals;
    sigfillset(&signals);
    return signals;
}

/// Fills closed standard descriptors until the exec, so that none of mpiprof's files lands on one.
void occupy_standard_descriptors() {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
        if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
    }
}

Inheritance take_over_signals() {
    Inheritance inheritance{.group = getpgrp()};
    const sigset_t signals = every_signal();
    sigprocmask(SIG_SETMASK, &signals, &inheritance.blocked);
    inheritance.ignores_children = std::signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    return inheritance;
}

[[noreturn]] void end_with(int status) {
    if (!WIFSIGNALED(status)) _exit(WEXITSTATUS(status));
    const int number = WTERMSIG(status);
    prctl(PR_SET_DUMPABLE, 0);  // the one core file is the program's
    std::signal(number, SIG_DFL);
    sigset_t others = every_signal();
    sigdelset(&others, number);
    sigprocmask(SIG_SETMASK, &others, nullptr);
    std::raise(number);
    _exit(128 + number);
}

/// Returns the keeper's wait status.
int relay_signals(pid_t keeper, int pipe, bool ends_with_parent, pid_t parent) {
    const sigset_t signals = every_signal();
    const timespec patience{.tv_sec = 1};
    for (;;) {
        siginfo_t info{};
        const int number = sigtimedwait(&signals, &info, &patience);
        if (int status = 0; waitpid(keeper, &status, WNOHANG) == keeper) return status;
        if (ends_with_parent && getppid() != parent) std::raise(SIGKILL);
        if (number < 0 || info.si_pid == keeper || info.si_pid == getpid()) continue;
        const RelayedSignal relayed{number, info.si_code, info.si_pid, info.si_value};
        std::ignore = write(pipe, &relayed, sizeof relayed);
    }
}

}  // namespace

void run_behind_relay(bool ends_with_parent, const std::function<int(const RelayLink&)>& keeper) {
    occupy_standard_descriptors();
    const pid_t parent = getppid();
    RelayLink link{.relay = getpid(), .inheritance = take_over_signals()};
    PipeEnds pipe = open_pipe();
    const pid_t child = fork();
    if (child < 0) {
        throw Error{{.what = "cannot start a process: " + system_message(errno),
                     .remedy = "raise the limit on processes: ulimit -u"}};
    }
    if (child == 0) {
        setpgid(0, 0);
        pipe.writing = {};
        link.signals = std::move(pipe.reading);
        end_with(keeper(link));
    }
    pipe.reading = {};
    release_standard_streams();
    end_with(relay_signals(child, pipe.writing.get(), ends_with_parent, parent));
}

void release_standard_streams() {
    const OwnedDescriptor nothing{open("/dev/null", O_RDWR | O_CLOEXEC)};
    dup2(nothing.get(), STDIN_FILENO);
    dup2(nothing.get(), STDOUT_FILENO);
}

}  // namespace mpiprof

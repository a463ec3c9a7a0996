#include "launcher/process/watchdog.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

/// `timeout` signals its child first and the group next, so the second may be a moment late.
bool take_pending(int signal) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    const timespec moment{.tv_sec = 0, .tv_nsec = 50'000'000};
    return sigtimedwait(&only, nullptr, &moment) == signal;
}

void end_orphan(pid_t child) {
    kill(child, SIGTERM);
    kill(child, SIGCONT);
    const auto deadline = std::chrono::steady_clock::now() + termination_grace;
    if (!wait_until(deadline, [child] { return kill(child, 0) != 0; })) kill(child, SIGKILL);
}

[[noreturn]] void keep_watch(pid_t child, int socket) {
    prctl(PR_SET_NAME, "job-watchdog");  // a signal sent to mpiprof by name must not reach it
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (stream != socket) close(stream);
    }
    for (int signal = 0; recv(socket, &signal, sizeof signal, 0) > 0;) {
        const bool seen = take_pending(signal);
        send(socket, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    end_orphan(child);
    _exit(0);
}

}  // namespace

Watchdog::Watchdog(pid_t child) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    socket_ = OwnedDescriptor{ends[0]};
    const OwnedDescriptor far_end{ends[1]};
    pid_ = fork();
    if (pid_ != 0) return;
    socket_ = OwnedDescriptor{};
    keep_watch(child, far_end.get());
}

Watchdog::~Watchdog() {
    if (pid_ < 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

bool Watchdog::witnessed(int signal) {
    bool seen = false;
    return send(socket_.get(), &signal, sizeof signal, MSG_NOSIGNAL) > 0 &&
           recv(socket_.get(), &seen, sizeof seen, 0) > 0 && seen;
}

}  // namespace mpiprof

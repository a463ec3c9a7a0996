#include "launcher/process/watchdog.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

struct Message {
    enum class Kind { ask_for_signal, forget_all, watch_process };

    Kind kind = Kind::forget_all;
    int number = 0;
};

bool send_message(const OwnedDescriptor& socket, Message message) {
    return send(socket.get(), &message, sizeof message, MSG_NOSIGNAL) > 0;
}

/// `timeout` signals its child first and the group next, so the second may be a moment late.
bool take_pending(int signal) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    const timespec moment{.tv_sec = 0, .tv_nsec = 50'000'000};
    return sigtimedwait(&only, nullptr, &moment) == signal;
}

bool has_ended(pid_t process) {
    const auto status = process_status(process);
    return !status || status->ended;
}

void end_orphans(const std::vector<pid_t>& watched, const ScriptCommands& commands) {
    std::vector<pid_t> orphans = with_their_commands(watched);
    for (const pid_t process :
         commands.recipients_of_interrupt(watched, SIGTERM, LeftTo::traps_that_run_at_once))
        kill(process, SIGTERM);
    for (const pid_t process : orphans) kill(process, SIGCONT);
    wait_until(std::chrono::steady_clock::now() + termination_grace, [&orphans] {
        std::erase_if(orphans, has_ended);
        return orphans.empty();
    });
    for (const pid_t process : orphans) kill(process, SIGKILL);
}

[[noreturn]] void keep_watch(pid_t child, const ScriptCommands& commands, int socket) {
    prctl(PR_SET_NAME, "job-watchdog");  // a signal sent to mpiprof by name must not reach it
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (stream != socket) close(stream);
    }
    std::vector<pid_t> watched{child};
    for (Message message; recv(socket, &message, sizeof message, 0) > 0;) {
        if (message.kind == Message::Kind::forget_all) watched.clear();
        if (message.kind == Message::Kind::watch_process) watched.push_back(message.number);
        if (message.kind != Message::Kind::ask_for_signal) continue;
        const bool seen = take_pending(message.number);
        send(socket, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    end_orphans(watched, commands);
    _exit(0);
}

}  // namespace

Watchdog::Watchdog(pid_t child, const ScriptCommands& commands) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    socket_ = OwnedDescriptor{ends[0]};
    const OwnedDescriptor far_end{ends[1]};
    pid_ = fork();
    if (pid_ != 0) return;
    socket_ = OwnedDescriptor{};
    keep_watch(child, commands, far_end.get());
}

Watchdog::~Watchdog() {
    if (pid_ < 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

void Watchdog::watch(const std::vector<pid_t>& processes) {
    send_message(socket_, {Message::Kind::forget_all});
    for (const pid_t process : processes) send_message(socket_, {Message::Kind::watch_process, process});
}

bool Watchdog::also_received(int signal) {
    bool seen = false;
    return send_message(socket_, {Message::Kind::ask_for_signal, signal}) &&
           recv(socket_.get(), &seen, sizeof seen, 0) > 0 && seen;
}

}  // namespace mpiprof

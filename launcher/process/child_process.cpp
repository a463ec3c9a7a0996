#include "launcher/process/child_process.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>

#include "launcher/process/search_path.hpp"
#include "launcher/process/spawn.hpp"
#include "launcher/process/watchdog.hpp"

namespace mpiprof {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::array interrupts{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
constexpr std::array other_relayed{SIGUSR1, SIGUSR2, SIGALRM, SIGURG, SIGXCPU, SIGTSTP, SIGCONT};

bool is_interrupt(int signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    return action.sa_handler != SIG_IGN && std::ranges::find(interrupts, signal) != interrupts.end();
}

/// While it lives, the relayed signals and SIGCHLD arrive on a descriptor instead of acting.
class SignalQueue {
public:
    SignalQueue() {
        sigset_t queued;
        sigemptyset(&queued);
        sigaddset(&queued, SIGCHLD);
        for (const int signal : interrupts) sigaddset(&queued, signal);
        for (const int signal : other_relayed) sigaddset(&queued, signal);
        std::signal(SIGCHLD, SIG_DFL);  // ignored, it would discard the child's status
        pthread_sigmask(SIG_BLOCK, &queued, &former_mask_);
        descriptor_ = OwnedDescriptor{signalfd(-1, &queued, SFD_CLOEXEC | SFD_NONBLOCK)};
    }
    SignalQueue(const SignalQueue&) = delete;
    SignalQueue& operator=(const SignalQueue&) = delete;
    ~SignalQueue() { restore_mask(); }

    void restore_mask() const { pthread_sigmask(SIG_SETMASK, &former_mask_, nullptr); }
    int descriptor() const { return descriptor_.get(); }

    std::optional<int> take() const {
        signalfd_siginfo info{};
        if (read(descriptor_.get(), &info, sizeof info) <= 0) return std::nullopt;
        return static_cast<int>(info.ssi_signo);
    }

private:
    sigset_t former_mask_{};
    OwnedDescriptor descriptor_;
};

class Supervision {
public:
    explicit Supervision(const ChildRequest& request)
        : request_{request},
          output_{request.on_line ? open_pipe() : PipeEnds{}},
          pid_{start()},
          watchdog_{pid_} {
        output_.writing = OwnedDescriptor{};
        fcntl(output_.reading.get(), F_SETFL, O_NONBLOCK);
    }
    Supervision(const Supervision&) = delete;
    Supervision& operator=(const Supervision&) = delete;
    ~Supervision() {
        if (!ended()) kill(pid_, SIGTERM);
    }

    ChildEnd await_end() {
        while (!ended()) {
            std::array<pollfd, 2> waited{
                {{signals_.descriptor(), POLLIN, 0}, {output_.reading.get(), POLLIN, 0}}};
            poll(waited.data(), waited.size(), request_.patience ? 200 : -1);
            read_output();
            while (const auto signal = signals_.take()) handle(*signal);
            if (!ended()) enforce_patience();
        }
        // A daemon that the child left behind may hold the pipe open, so its end is not waited for.
        while (read_output()) {
        }
        if (!unfinished_line_.empty()) request_.on_line(unfinished_line_);
        return end_;
    }

private:
    bool ended() const { return end_.exit_code || end_.signal; }

    pid_t start() {
        const std::string& name = request_.words.front();
        return spawn(find_on_path(name).value_or(name), request_.words, [this] { prepare_child(); });
    }

    void prepare_child() const {
        signals_.restore_mask();
        if (request_.output_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
        if (!request_.on_line) return;
        dup2(output_.writing.get(), STDOUT_FILENO);
        dup2(output_.writing.get(), STDERR_FILENO);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    }

    void handle(int signal) {
        if (signal == SIGCHLD) return reap();
        if (is_interrupt(signal)) end_.interrupt = signal;
        if (ended()) return;
        if (!watchdog_.witnessed(signal) || getpgid(pid_) != getpgrp()) kill(pid_, signal);
        if (signal == SIGTSTP) raise(SIGSTOP);
    }

    void reap() {
        int status = 0;
        if (waitpid(pid_, &status, WNOHANG) != pid_) return;
        if (WIFSIGNALED(status)) end_.signal = WTERMSIG(status);
        if (WIFEXITED(status)) end_.exit_code = WEXITSTATUS(status);
    }

    bool read_output() {
        if (output_.reading.get() < 0) return false;
        std::array<char, 65536> buffer;
        const ssize_t size = read(output_.reading.get(), buffer.data(), buffer.size());
        if (size == 0) output_.reading = OwnedDescriptor{};
        if (size <= 0) return false;
        unfinished_line_.append(buffer.data(), static_cast<std::size_t>(size));
        std::string_view rest = unfinished_line_;
        for (std::size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
            request_.on_line(rest.substr(0, end));
            rest.remove_prefix(end + 1);
        }
        unfinished_line_.erase(0, unfinished_line_.size() - rest.size());
        if (!end_.timed_out) last_heard_ = Clock::now();
        return true;
    }

    void enforce_patience() {
        if (!request_.patience) return;
        const auto overdue = Clock::now() - last_heard_ - *request_.patience;
        if (overdue > termination_grace) kill(pid_, SIGKILL);
        if (overdue.count() > 0 && !std::exchange(end_.timed_out, true)) kill(pid_, SIGTERM);
    }

    const ChildRequest& request_;
    SignalQueue signals_;
    PipeEnds output_;
    pid_t pid_;
    Watchdog watchdog_;
    ChildEnd end_;
    std::string unfinished_line_;
    Clock::time_point last_heard_ = Clock::now();
};

}  // namespace

int ChildEnd::status() const {
    constexpr int signal_base = 128;
    const int own = signal ? signal_base + *signal : exit_code.value_or(0);
    return own == 0 && interrupt ? signal_base + *interrupt : own;
}

bool ChildEnd::crashed() const {
    constexpr std::array faults{SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
    return !interrupt && std::ranges::find(faults, signal.value_or(0)) != faults.end();
}

ChildEnd run_child(const ChildRequest& request) {
    return Supervision{request}.await_end();
}

}  // namespace mpiprof

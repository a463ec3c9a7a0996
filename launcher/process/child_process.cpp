#include "launcher/process/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "launcher/process/captured_output.hpp"
#include "launcher/process/spawn.hpp"
#include "launcher/process/watchdog.hpp"
#include "wrappers/system/search_path.hpp"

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
          output_{request.on_line ? std::make_optional<CapturedOutput>(request.on_line) : std::nullopt},
          pid_{start()},
          watchdog_{pid_} {}
    Supervision(const Supervision&) = delete;
    Supervision& operator=(const Supervision&) = delete;
    ~Supervision() {
        if (!ended()) kill(pid_, SIGTERM);
    }

    ChildEnd await_end() {
        constexpr int output_poll_ms = 5;
        constexpr int child_poll_ms = 500;
        if (request_.meanwhile) request_.meanwhile();
        while (!ended()) {
            if (output_ && output_->read_some()) {
                if (!end_.timed_out) last_heard_ = Clock::now();
            } else {
                pollfd waited{signals_.descriptor(), POLLIN, 0};
                poll(&waited, 1, output_ ? output_poll_ms : child_poll_ms);
            }
            while (const auto signal = signals_.take()) handle(*signal);
            if (!ended()) reap();  // SIGCHLD is lost where another thread, which does not block it, gets it
            if (!ended()) enforce_patience();
        }
        if (output_) output_->finish();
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
        if (!output_) return;
        dup2(output_->descriptor(), STDOUT_FILENO);
        dup2(output_->descriptor(), STDERR_FILENO);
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

    void enforce_patience() {
        if (!request_.patience) return;
        const auto overdue = Clock::now() - last_heard_ - *request_.patience;
        if (overdue > termination_grace) kill(pid_, SIGKILL);
        if (overdue.count() > 0 && !std::exchange(end_.timed_out, true)) kill(pid_, SIGTERM);
    }

    const ChildRequest& request_;
    SignalQueue signals_;
    std::optional<CapturedOutput> output_;
    pid_t pid_;
    Watchdog watchdog_;
    ChildEnd end_;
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

#include "launcher/process/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <set>

#include "launcher/process/captured_output.hpp"
#include "launcher/process/script_family.hpp"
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
          file_{find_on_path(request.words.front()).value_or(request.words.front())},
          orphanage_{file_},
          output_{request.on_line ? std::make_optional<CapturedOutput>(request.on_line) : std::nullopt},
          pid_{spawn(file_, request.words, request.environment.entries(), [this] { prepare_child(); })},
          watchdog_{pid_} {
        orphanage_.exclude(pid_);
        orphanage_.exclude(watchdog_.pid());
    }
    Supervision(const Supervision&) = delete;
    Supervision& operator=(const Supervision&) = delete;
    ~Supervision() { signal_all(SIGTERM); }

    ChildEnd await_end() {
        constexpr int output_poll_ms = 5;
        constexpr int child_poll_ms = 500;
        if (request_.meanwhile) request_.meanwhile();
        while (!awaited_.empty()) {
            if (output_ && output_->read_some()) {
                if (!end_.timed_out) last_heard_ = Clock::now();
            } else {
                pollfd waited{signals_.descriptor(), POLLIN, 0};
                poll(&waited, 1, output_ ? output_poll_ms : child_poll_ms);
            }
            while (const auto signal = signals_.take()) handle(*signal);
            reap();  // not only on SIGCHLD, which is lost where a thread that does not block it gets it
            enforce_patience();
        }
        if (output_) output_->finish();
        return end_;
    }

private:
    bool ended() const { return end_.exit_code || end_.signal; }

    void prepare_child() const {
        signals_.restore_mask();
        if (request_.output_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
        if (!output_) return;
        dup2(output_->descriptor(), STDOUT_FILENO);
        dup2(output_->descriptor(), STDERR_FILENO);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    }

    void handle(int signal) {
        if (signal == SIGCHLD) return;
        const bool interrupts_job = is_interrupt(signal);
        std::vector<pid_t> recipients = with_their_commands(awaited_);
        if (!interrupts_job && signal != SIGCONT) recipients = able_to_answer(std::move(recipients), signal);
        reached_group_ = watchdog_.witnessed(signal);
        for (const pid_t process : recipients) pass_on(signal, process);
        if (interrupts_job) {
            end_.interrupt = signal;
            interrupted_.insert(recipients.begin(), recipients.end());
        }
        if (signal == SIGTSTP) raise(SIGSTOP);
    }

    void pass_on(int signal, pid_t process) const {
        if (!reached_group_ || getpgid(process) != getpgrp()) kill(process, signal);
    }

    void signal_all(int signal) const {
        for (const pid_t process : with_their_commands(awaited_)) kill(process, signal);
    }

    void reap() {
        if (int status = 0; !ended() && waitpid(pid_, &status, WNOHANG) == pid_) {
            if (WIFSIGNALED(status)) end_.signal = WTERMSIG(status);
            if (WIFEXITED(status)) end_.exit_code = WEXITSTATUS(status);
        }
        if (!ended()) return;
        // A script that ends by itself has waited for the job. What it leaves then is meant to stay.
        const bool was_cut_short = end_.signal || end_.interrupt || end_.timed_out;
        awaited_ = was_cut_short ? orphanage_.living() : std::vector<pid_t>{};
        watchdog_.watch(awaited_);
        if (end_.interrupt) interrupt_orphans(*end_.interrupt);
    }

    /// For what a script in another language has started, or a shell just as the signal came.
    void interrupt_orphans(int signal) {
        for (const pid_t process : with_their_commands(awaited_)) {
            if (interrupted_.insert(process).second) pass_on(signal, process);
            // A shell starts its background commands with SIGINT ignored.
            if (ignores_signal(process, signal)) kill(process, SIGTERM);
        }
    }

    void enforce_patience() {
        if (!request_.patience || awaited_.empty()) return;
        const auto overdue = Clock::now() - last_heard_ - *request_.patience;
        if (overdue > termination_grace) signal_all(SIGKILL);
        if (overdue.count() > 0 && !std::exchange(end_.timed_out, true)) signal_all(SIGTERM);
    }

    const ChildRequest& request_;
    std::filesystem::path file_;
    Orphanage orphanage_;
    SignalQueue signals_;
    std::optional<CapturedOutput> output_;
    pid_t pid_;
    Watchdog watchdog_;
    std::vector<pid_t> awaited_{pid_};  ///< the child; after its end, what it has left running
    std::set<pid_t> interrupted_;
    bool reached_group_ = false;  ///< of the last signal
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

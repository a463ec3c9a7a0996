#include "launcher/process/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <set>
#include <thread>

#include "launcher/process/shell_scripts.hpp"
#include "launcher/process/spawn.hpp"
#include "launcher/process/watchdog.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

using namespace std::chrono_literals;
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

/// How far the last interrupt has got.
struct Interrupt {
    std::vector<pid_t> present;  ///< the child and its commands, when it came
    std::set<pid_t> reached;
    bool reached_group = false;
    Clock::time_point due = Clock::time_point::max();  ///< until then, those that got it may pass it on
};

class Supervision {
public:
    explicit Supervision(const ChildRequest& request)
        : request_{request},
          file_{find_on_path(request.words.front()).value_or(request.words.front())},
          commands_{request.words},
          subreaper_{file_},
          output_{request.on_line ? std::make_optional<CapturedOutput>(request.on_line) : std::nullopt},
          pid_{spawn(file_, request.words, request.environment.entries(), [this] { prepare_child(); })},
          watchdog_{pid_, commands_} {
        subreaper_.exclude(pid_);
        subreaper_.exclude(watchdog_.pid());
    }
    Supervision(const Supervision&) = delete;
    Supervision& operator=(const Supervision&) = delete;
    ~Supervision() { terminate(); }

    ChildEnd await_end() {
        constexpr int output_poll_ms = 5;
        constexpr int child_poll_ms = 500;
        if (request_.meanwhile) request_.meanwhile();
        while (!awaited_.empty()) {
            if (output_ && output_->read_some()) {
                if (!end_.timed_out) last_output_ = Clock::now();
            } else {
                pollfd waited{signals_.descriptor(), POLLIN, 0};
                poll(&waited, 1, output_ ? output_poll_ms : child_poll_ms);
            }
            while (const auto signal = signals_.take()) handle(*signal);
            reap();  // not only on SIGCHLD, which is lost where a thread that does not block it gets it
            enforce_timeout();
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
        if (is_interrupt(signal)) return begin_interrupt(signal);
        const auto recipients =
            signal == SIGCONT ? with_their_commands(awaited_) : recipients_of_request(awaited_, signal);
        const bool reached_group = watchdog_.also_received(signal);
        for (const pid_t process : recipients) pass_on(signal, process, reached_group);
        if (signal == SIGTSTP) raise(SIGSTOP);
    }

    static void pass_on(int signal, pid_t process, bool reached_group) {
        if (!reached_group || getpgid(process) != getpgrp()) kill(process, signal);
    }

    void begin_interrupt(int signal) {
        end_.interrupt = signal;
        interrupt_.present = with_their_commands(awaited_);
        interrupt_.reached.clear();
        const auto recipients = commands_.recipients_of_interrupt(awaited_, signal, LeftTo::any_trap);
        const bool may_be_passed_on = std::ranges::any_of(
            recipients, [signal](pid_t process) { return handles_signal(process, signal); });
        interrupt_.due = std::min(interrupt_.due, Clock::now() + (may_be_passed_on ? termination_grace : 0s));
        interrupt_.reached_group = watchdog_.also_received(signal);
        for (const pid_t process : recipients) {
            if (forwards_signal(process, signal)) count_launcher_as_reached(process);
            interrupt_once(process, signal);
        }
    }

    /// Many scripts end as soon as they have passed the signal on, and the job may need long for a
    /// checkpoint.
    void count_launcher_as_reached(pid_t shell) {
        for (const pid_t process : with_their_commands({shell})) {
            if (commands_.is_launcher(process)) interrupt_.reached.insert(process);
        }
    }

    /// For the commands of a shell that could not run its trap, and for what a script has left behind.
    void complete_interrupt(const std::vector<pid_t>& processes, int signal) {
        for (const pid_t process :
             commands_.recipients_of_interrupt(processes, signal, LeftTo::traps_that_run_at_once)) {
            // What a living script has started since then is its way of cleaning up.
            if (ended() || std::ranges::count(interrupt_.present, process) > 0)
                interrupt_once(process, signal);
        }
    }

    void interrupt_once(pid_t process, int signal) {
        if (!interrupt_.reached.insert(process).second) return;
        // A shell starts its background commands with SIGINT ignored.
        if (process != pid_ && ignores_signal(process, signal)) {
            kill(process, SIGTERM);
        } else {
            pass_on(signal, process, interrupt_.reached_group);
        }
    }

    void terminate() const {
        for (const pid_t process :
             commands_.recipients_of_interrupt(awaited_, SIGTERM, LeftTo::traps_that_run_at_once))
            kill(process, SIGTERM);
    }

    void reap() {
        const auto now = Clock::now();
        if (int status = 0; !ended() && waitpid(pid_, &status, WNOHANG) == pid_) {
            if (WIFSIGNALED(status)) end_.signal = WTERMSIG(status);
            if (WIFEXITED(status)) end_.exit_code = WEXITSTATUS(status);
            job_last_seen_ = now;
        }
        // A script that ends by itself has waited for the job. What it leaves then is meant to stay.
        const bool was_cut_short = end_.signal || end_.interrupt || end_.timed_out;
        if (ended()) awaited_ = was_cut_short ? subreaper_.living() : std::vector<pid_t>{};
        if (end_.interrupt && now >= interrupt_.due) complete_interrupt(awaited_, *end_.interrupt);
        if (!ended()) return;
        stop_awaiting_other_processes(now);
        watchdog_.watch(awaited_);
    }

    /// Only the job is awaited without limit. What is expected to end with it gets a few seconds more.
    void stop_awaiting_other_processes(Clock::time_point now) {
        if (std::ranges::any_of(awaited_, [this](pid_t orphan) { return runs_job(orphan); }))
            job_last_seen_ = now;
        if (now - job_last_seen_ > termination_grace) awaited_.clear();
        if (end_.interrupt || end_.timed_out) return;
        std::erase_if(awaited_, [this](pid_t orphan) {
            return !runs_job(orphan) && !commands_.is_pipe_reader(orphan);
        });
    }

    bool runs_job(pid_t orphan) const {
        return std::ranges::any_of(with_their_commands({orphan}), [this](pid_t process) {
            // The second is for a launcher that got its arguments in a file.
            return commands_.is_launcher(process) ||
                   (end_.interrupt && interrupt_.reached.contains(process) && !is_shell(process) &&
                    handles_signal(process, *end_.interrupt));
        });
    }

    void enforce_timeout() {
        if (request_.idle_timeout) due_ = last_output_ + *request_.idle_timeout;
        if (!due_ && !ended() && request_.must_end && request_.must_end()) due_ = Clock::now();
        if (!due_ || awaited_.empty()) return;
        const auto overdue = Clock::now() - *due_;
        if (overdue > termination_grace) {
            for (const pid_t process : with_their_commands(awaited_)) kill(process, SIGKILL);
        }
        if (overdue.count() > 0 && !std::exchange(end_.timed_out, true)) terminate();
    }

    const ChildRequest& request_;
    std::filesystem::path file_;
    ScriptCommands commands_;
    Subreaper subreaper_;
    SignalQueue signals_;
    std::optional<CapturedOutput> output_;
    pid_t pid_;
    Watchdog watchdog_;
    std::vector<pid_t> awaited_{pid_};  ///< the child; after its end, what it has left running
    Interrupt interrupt_;
    Clock::time_point job_last_seen_;
    ChildEnd end_;
    Clock::time_point last_output_ = Clock::now();
    std::optional<Clock::time_point> due_;  ///< when the child is to be ended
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

ChildOutput output_of(std::vector<std::string> words) {
    ChildOutput output;
    output.end = run_child({.words = std::move(words),
                            .on_line = [&output](std::string_view line) { output.lines.emplace_back(line); },
                            .idle_timeout = std::chrono::seconds{60}});
    if (output.end.interrupt) throw Error{{.what = "interrupted"}, output.end.status()};
    return output;
}

std::string output_beside_job(const std::vector<std::string>& words, const std::stop_token& stop) {
    std::string text;
    CapturedOutput output{[&text](std::string_view line) { text.append(line) += '\n'; }};
    const pid_t child = spawn(words.front(), words, Environment::current().entries(), [&output] {
        setsid();
        sigset_t none;
        sigemptyset(&none);
        pthread_sigmask(SIG_SETMASK, &none, nullptr);
        dup2(output.descriptor(), STDOUT_FILENO);
        for (const int unused : {STDIN_FILENO, STDERR_FILENO})
            dup2(open("/dev/null", O_RDWR | O_CLOEXEC), unused);
    });
    for (bool is_told = false; waitpid(child, nullptr, WNOHANG) == 0; std::this_thread::sleep_for(50ms)) {
        if (stop.stop_requested() && !std::exchange(is_told, true)) kill(child, SIGTERM);
    }
    output.finish();
    return text;
}

}  // namespace mpiprof

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <tuple>

#include "wrappers/rank/keeper.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds grace{grace_seconds};
constexpr int tick_ms = 250;

/// Stands in for a launcher's SIGKILL. Programs do not handle this real-time signal, so they die as abruptly,
/// but valgrind can write its files first. valgrind ignores SIGSTKFLT.
constexpr int gentle_kill = 61;

sigset_t only_signal(int number) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    return signals;
}

bool nothing_is_left() {
    return descendants_in_other_groups().empty();
}

void kill_gently(Deadline deadline) {
    for (const pid_t process : descendants_in_other_groups()) {
        kill(process, gentle_kill);
        kill(process, SIGCONT);
    }
    if (wait_until(deadline, nothing_is_left)) return;
    wait_until(deadline + 1s, [] {
        const std::vector<pid_t> left = descendants_in_other_groups();
        for (const pid_t process : left) kill(process, SIGKILL);
        return left.empty();
    });
}

class Supervisor {
public:
    Supervisor(const Program& program, CollectorList& collectors, const RelayLink& link,
               const RankIdentity& identity)
        : program_{program}, collectors_{collectors}, link_{link}, identity_{identity} {}

    ProgramEnd run() {
        const sigset_t child_signal = only_signal(SIGCHLD);
        const OwnedDescriptor children{signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK)};
        for (Deadline next_tick = started_ + tick_ms * 1ms; !reap(WNOHANG);) {
            std::array<pollfd, 2> events{{{link_.signals.get(), POLLIN}, {children.get(), POLLIN}}};
            poll(events.data(), events.size(), tick_ms);
            signalfd_siginfo ignored{};
            std::ignore = read(children.get(), &ignored, sizeof ignored);
            if (events[0].revents != 0 && !pass_signal_on()) return end_for_killed_relay();
            if (events[1].revents != 0 || Clock::now() < next_tick) continue;
            next_tick = Clock::now() + tick_ms * 1ms;
            // SIGSTOP, which is how Open MPI suspends a job, cannot be caught and relayed.
            if (!program_stopped_ && is_stopped(link_.relay)) program_.relay({.number = SIGSTOP});
        }
        return end_after_program();
    }

private:
    /// True once the program has ended. Orphans come here too, since the keeper is their reaper.
    bool reap(int options) {
        siginfo_t ended{};
        waitid(P_PID, static_cast<id_t>(program_.pid()), &ended, WEXITED | WNOHANG | WNOWAIT);
        if (ended.si_pid != 0) collectors_.look_now();
        int status = 0;
        rusage usage{};
        for (pid_t child = 0; (child = wait4(-1, &status, options | WUNTRACED | WCONTINUED, &usage)) > 0;) {
            if (child != program_.pid()) continue;
            mirror_stop(WIFSTOPPED(status));
            if (WIFSTOPPED(status) || WIFCONTINUED(status)) continue;
            end_.status = status;
            end_.ended_ns = epoch_ns();
            end_.time = Clock::now();
            end_.wall_ns = std::chrono::nanoseconds{end_.time - started_}.count();
            end_.usage = Usage::from(usage);
            end_.peak_rss_bytes = usage.ru_maxrss * 1024;
            collectors_.stop_ticking();
            return true;
        }
        return false;
    }

    void mirror_stop(bool stopped) {
        if (stopped != program_stopped_ && getppid() == link_.relay) {
            kill(link_.relay, stopped ? SIGSTOP : SIGCONT);
        }
        program_stopped_ = stopped;
    }

    /// False where the relay is gone.
    bool pass_signal_on() {
        RelayedSignal relayed{};
        if (read(link_.signals.get(), &relayed, sizeof relayed) != sizeof relayed) return false;
        const int number = relayed.number;
        const bool asks_to_end =
            number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
        if (asks_to_end && !end_.stop_signal) {
            end_.stop_signal = number;
            collectors_.note_stop_signal();
        }
        if (number == SIGCONT) collectors_.note_continue_signal();
        if (!reached_every_process(relayed)) program_.relay(relayed);
        return true;
    }

    /// Slurm signals each process of a job by itself. If the keeper got the signal, so did the program.
    bool reached_every_process(const RelayedSignal& relayed) const {
        const sigset_t same = only_signal(relayed.number);
        const timespec patience{.tv_nsec = identity_.signals_each_process ? 50'000'000 : 0};
        siginfo_t info{};
        return relayed.number != SIGCHLD && sigtimedwait(&same, &info, &patience) > 0 &&
               info.si_pid == relayed.sender;
    }

    ProgramEnd end_for_killed_relay() {
        end_.deadline = Clock::now() + grace;
        const bool had_ended = reap(WNOHANG);
        if (!had_ended && !end_.stop_signal) end_.stop_signal = SIGKILL;
        kill_gently(end_.deadline - 1s);
        if (!had_ended) reap(0);
        if (WIFSIGNALED(end_.status) && WTERMSIG(end_.status) == gentle_kill) end_.status = SIGKILL;
        return end_;
    }

    /// A script's children may still be writing their profiles. After a normal exit, those that stay
    /// longer were meant to.
    ProgramEnd end_after_program() {
        end_.deadline = Clock::now() + grace;
        if (wait_until(Clock::now() + 2s, nothing_is_left)) return end_;
        if (WIFSIGNALED(end_.status) || end_.stop_signal || getppid() != link_.relay) {
            kill_gently(end_.deadline - 1s);
        }
        return end_;
    }

    const Program& program_;
    CollectorList& collectors_;
    const RelayLink& link_;
    const RankIdentity& identity_;
    const Clock::time_point started_ = Clock::now();
    bool program_stopped_ = false;
    ProgramEnd end_;
};

}  // namespace

ProgramEnd supervise(const Program& program, CollectorList& collectors, const RelayLink& link,
                     const RankIdentity& identity) {
    return Supervisor{program, collectors, link, identity}.run();
}

std::int64_t epoch_ns() {
    return std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count();
}

}  // namespace mpiprof

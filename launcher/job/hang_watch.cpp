#include "launcher/job/hang_watch.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>

#include "launcher/process/child_process.hpp"
#include "resolver/analysis/hangs/hangs.hpp"
#include "resolver/import/run/live_run.hpp"
#include "wrappers/collector/slices.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

using namespace std::chrono_literals;

/// A rank flushes by itself within this time, also where the file system hides the request from it.
constexpr std::chrono::seconds longest_answer{40};

/// The launching host often runs ranks too, so reading one record, or all, may take one part in so many.
constexpr int rest_after_probe = 1000;
constexpr int rest_after_reading = 100;
constexpr int rest_after_launch = 10;

Moment current_moment() {
    return std::chrono::steady_clock::now();
}

class Watcher {
public:
    Watcher(const WatchedJob& job, std::stop_token stop) : job_{job}, stop_{std::move(stop)} {}

    /// Returns true when the job has timed out, and false when it has ended.
    bool watch() {
        while (pause(1s)) {
            try {
                if (look()) return true;
            } catch (const std::exception&) {
                // The file system may be back at the next look, and no job fails for the sake of this watch.
            }
        }
        return false;
    }

private:
    /// False once the job has ended.
    bool pause(std::chrono::milliseconds length) {
        const Moment due = current_moment() + length;
        std::mutex unshared;
        std::unique_lock lock{unshared};
        std::condition_variable_any{}.wait_until(lock, stop_, due, [] { return false; });
        // Then mpiprof was suspended, and so was the job.
        if (current_moment() > due + 2s) last_progress_ = current_moment();
        return !stop_.stop_requested();
    }

    bool look() {
        const bool has_news = probe_next_rank();
        const bool is_overdue =
            timeout_ && current_moment() >= std::max(last_progress_ + *timeout_, not_before_);
        if (!is_overdue && !(has_news && !has_announced_ && seems_stuck())) return false;

        if (started_.empty()) started_ = started_ranks();
        if (started_.empty()) return has_timed_out(idle_time_with_unseen({}));

        const Run run = open_run(run_);
        const Moment deadline = current_moment() + longest_answer;
        const auto request_ns =
            refresh_states(run, [&] { return !pause(250ms) || current_moment() > deadline; });
        const Measurements measured = read_all(run);
        const Standstill standstill = find_standstill(measured.profile.ranks);
        if (stop_.stop_requested()) return false;
        announce(standstill);
        return is_overdue && has_timed_out(idle_time(standstill, request_ns.value_or(INT64_MAX)));
    }

    /// Whether that rank stands in an MPI call, by a state that is not judged yet.
    bool probe_next_rank() {
        if (current_moment() >= next_listing_) list_started_ranks();
        const Moment began = current_moment();
        if (started_.empty() || began < next_probe_) return false;
        const RankNumber rank = started_[probes_++ % started_.size()];
        const std::optional<RankState> state = read_rank_state(run_, rank);
        next_probe_ = began + std::min<Moment::duration>((current_moment() - began) * rest_after_probe, 10s);
        if (!state) return false;
        // The hosts' clocks decide only when to ask.
        const std::chrono::nanoseconds age{since_epoch_ns(current_moment()) - state->taken_ns};
        note_progress(std::max(age, 0ns) + std::chrono::nanoseconds{state->idle_ns});
        return state->quiet_ns >= settling_ns && judged_ns_[rank] != state->taken_ns &&
               std::ranges::any_of(state->threads,
                                   [](const ThreadSnapshot& thread) { return !thread.call.empty(); });
    }

    std::vector<RankNumber> started_ranks() const {
        std::vector<RankNumber> ranks = list_ranks(run_);
        std::erase_if(ranks, [this](RankNumber rank) { return !job_.ranks.contains(rank); });
        return ranks;
    }

    /// Ever more seldom, but every minute while the job waits in a queue.
    void list_started_ranks() {
        const Moment::duration age = current_moment() - began_;
        started_ = started_ranks();
        next_listing_ = current_moment() + (started_.empty() ? std::min<Moment::duration>(age, 1min) : age);
    }

    void note_progress(std::chrono::nanoseconds ago) {
        last_progress_ = std::max(last_progress_, current_moment() - ago);
    }

    Measurements read_all(const Run& run) {
        const Moment began = current_moment();
        Measurements measured = import_states(run, 1);
        const auto took = current_moment() - began;
        next_reading_ = current_moment() + took * rest_after_reading;
        not_before_ = current_moment() + took;
        for (const Rank& rank : measured.profile.ranks) {
            if (const auto state = state_of(rank)) judged_ns_[rank.number] = state->taken_ns;
        }
        return measured;
    }

    bool seems_stuck() {
        return current_moment() >= next_reading_ &&
               !find_standstill(read_all(open_run(run_)).profile.ranks, Moments::are_ignored).stuck.empty();
    }

    /// A launcher ends the job by itself where a rank has exited.
    void announce(const Standstill& standstill) {
        const auto has_finalized = [](const RankWait& rank) { return rank.state && rank.has_left; };
        const bool is_news =
            !standstill.deadlock.empty() ||
            (!standstill.stuck.empty() && std::ranges::any_of(standstill.ranks, has_finalized));
        if (!is_news || std::exchange(has_announced_, true)) return;
        print_problem({.what = describe_stuck_ranks(standstill),
                       .remedy = "to see where they stand: mpiprof stacks " + shell_quote(run_) +
                                 (timeout_ ? ""
                                           : "\nthe job keeps running; interrupt it to get its summary, "
                                             "and add --hang-timeout=SECONDS to end such a job")});
    }

    /// Since the last progress of any rank; 0 where that is not known.
    std::chrono::nanoseconds idle_time(const Standstill& standstill, std::int64_t request_ns) {
        std::vector<RankNumber> unseen;
        std::chrono::nanoseconds idle = std::chrono::nanoseconds::max();
        for (const RankWait& rank : standstill.ranks) {
            if (rank.rank->wall_ns) continue;
            if (!rank.state || rank.state->request_ns < request_ns) {
                unseen.push_back(rank.rank->number);
            } else {
                idle = std::min(idle, std::chrono::nanoseconds{rank.idle_ns()});
            }
        }
        if (!unseen.empty() && idle >= timeout_) return idle_time_with_unseen(unseen);
        return idle != std::chrono::nanoseconds::max() ? idle : 0ns;
    }

    /// The ranks that are seen, if any, make no progress. So it is worth a short launch to ask the others.
    std::chrono::nanoseconds idle_time_with_unseen(const std::vector<RankNumber>& unseen) {
        const bool has_other_hosts = !job_.stacks_command.empty();
        if (has_other_hosts) {
            const Moment began = current_moment();
            Json stacks = Json::parse(output_beside_job(job_.stacks_command, stop_), nullptr, false);
            not_before_ = current_moment() + (current_moment() - began) * rest_after_launch;
            if (stacks.is_object() && stacks["idle_ns"].is_number())
                return std::chrono::nanoseconds{stacks["idle_ns"].get<std::int64_t>()};
        }
        const bool has_begun = has_other_hosts || !unseen.empty();
        if (has_begun && !stop_.stop_requested() && !std::exchange(has_warned_, true)) {
            print_problem(
                {.what = "--hang-timeout does not end the job while it cannot see " +
                         (unseen.empty() ? "any rank" : name_ranks(unseen)),
                 .cause =
                     "a rank is not seen before it has started, after its host has failed, or where that "
                     "host neither shares the run directory nor can be reached by a second launch",
                 .remedy = "if the job hangs, interrupt it; and give -o a folder that all hosts share"});
        }
        return 0ns;
    }

    bool has_timed_out(std::chrono::nanoseconds idle) {
        note_progress(idle);
        if (current_moment() - last_progress_ < timeout_) return false;
        print_problem({.what = "no rank has made progress for " + format_duration(idle.count()) +
                               ", so --hang-timeout ends the job"});
        return true;
    }

    const WatchedJob& job_;
    const std::string& run_ = job_.run;
    std::optional<std::chrono::seconds> timeout_ = job_.timeout;
    std::stop_token stop_;
    std::vector<RankNumber> started_;
    std::size_t probes_ = 0;
    Moment began_ = current_moment();
    Moment next_listing_;
    Moment next_probe_;
    std::map<RankNumber, std::int64_t> judged_ns_;  ///< when each rank's last judged state was taken
    Moment last_progress_ = current_moment();
    Moment next_reading_;  ///< of all records, for a deadlock
    Moment not_before_;    ///< the same for the timeout, which the user has asked for
    bool has_announced_ = false;
    bool has_warned_ = false;
};

}  // namespace

void HangWatch::start(const WatchedJob& job) {
    try {
        thread_ = std::jthread{[this, job](const std::stop_token& stop) {
            has_timed_out_ = Watcher{job, stop}.watch();
        }};
    } catch (const std::system_error& error) {
        print_problem({.what = "cannot watch the job for a hang: " + error.code().message(),
                       .remedy = "check the limits on processes, memory and the stack: ulimit -u -v -s"});
    }
}

}  // namespace mpiprof

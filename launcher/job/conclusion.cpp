#include "launcher/job/conclusion.hpp"

#include <algorithm>

#include "launcher/hosts/gather.hpp"
#include "launcher/job/lone_ranks.hpp"
#include "launcher/job/misplaced_launcher.hpp"
#include "launcher/job/run_directory.hpp"
#include "wrappers/agent/rank_ends.hpp"

namespace mpiprof {
namespace {

class Conclusion {
public:
    Conclusion(const Job& job, const std::filesystem::path& run, RunRecord record, const ChildEnd& end)
        : job_{job}, record_{std::move(record)}, result_{.run = run, .status = end.status()} {
        record_.exit_status = result_.status;
    }

    JobResult reach() {
        try {
            await_rank_ends(result_.run);
            if (job_.line.has_launcher()) bring_ranks_home();
            judge(read_outcomes(result_.run));
            close_record();
        } catch (const Error& error) {
            print_problem(error.problem());
        }
        return result_;
    }

private:
    void bring_ranks_home() {
        const Gathering gathering = gather_ranks(result_.run, record_, job_.route());
        interrupted_ = gathering.end.interrupt.has_value();
        if (interrupted_ && result_.status == 0) result_.status = gathering.end.status();
        if (gathering.uninstalled) stop({*gathering.uninstalled}, exit_status::cannot_start);

        // Where a line for this host alone fails twice, the launcher has said why, and nothing lies
        // elsewhere.
        if (gathering.failure &&
            (result_.status == 0 || may_use_other_hosts(job_.line, Environment::current()))) {
            record_.warnings.push_back(*gathering.failure);
        }
    }

    void judge(const std::vector<RankOutcome>& ranks) {
        result_.ranks = ranks.size();
        stop(rank_failures(ranks), failure_status(ranks));
        if (result_.stopped) return;
        if (!job_.line.has_launcher()) {
            if (!ranks.empty()) warn(explain_inner_launcher(ranks.front().folder));
            return;
        }
        if (!job_.plan.loader.stop_before_main) warn(explain_lone_ranks(ranks, *job_.line.dialect));
        if (!interrupted_) warn(gather_objects(result_.run, job_.route()));
    }

    void stop(const std::vector<Problem>& reasons, int status) {
        if (reasons.empty()) return;
        std::ranges::for_each(reasons, print_problem);
        result_.status = status;
        result_.stopped = true;
    }

    void warn(const std::optional<Problem>& warning) {
        if (warning) record_.warnings.push_back(*warning);
    }

    void close_record() {
        const bool no_summary_follows = result_.ranks == 0 || result_.stopped;
        if (no_summary_follows) std::ranges::for_each(record_.warnings, print_problem);
        record_.exit_status = result_.status;
        write_run_record(result_.run, record_);
        if (result_.ranks == 0 && record_.warnings.empty())
            release_run_directory(result_.run, job_.output.has_value());
    }

    const Job& job_;
    RunRecord record_;
    JobResult result_;
    bool interrupted_ = false;
};

}  // namespace

JobResult conclude_job(const Job& job, const std::filesystem::path& run, RunRecord record,
                       const ChildEnd& end) {
    if (job.line.has_launcher() && end.crashed()) print_problem(launcher_crash(job.line.launcher, end));
    return Conclusion{job, run, std::move(record), end}.reach();
}

}  // namespace mpiprof

#include <algorithm>

#include "launcher/hosts/gather.hpp"
#include "launcher/hosts/inbox.hpp"
#include "wrappers/agent/errands.hpp"
#include "wrappers/agent/spool.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

class RankGatherer {
public:
    RankGatherer(const fs::path& run, const RunRecord& record, const Route& route)
        : run_{run}, record_{record}, route_{route} {}

    Gathering gather() {
        if (is_whole()) return {};
        ErrandResult result = fetch("except", format_ranks(list_ranks(run_)));
        if (result.damaged && !result.end.interrupt) result = fetch_one_by_one(result);
        if (!arrived_.empty() && !result.end.interrupt) discard();

        Gathering gathering{.ranks = arrived_.size(), .end = result.end};
        if (!result.hosts_without_mpiprof.empty()) {
            gathering.uninstalled = missing_installation(route_, result);
        } else if (!is_whole()) {
            gathering.failure = failure(result);
        }
        return gathering;
    }

private:
    /// Nothing where neither the line nor a rank tells the size of the job.
    std::optional<std::vector<RankNumber>> missing_ranks() const {
        const std::vector<RankNumber> present = list_ranks(run_);
        const auto start =
            present.empty() ? std::nullopt : read_rank_start(rank_folder(run_, present.front()));
        const auto size = start && start->size ? start->size : record_.size;
        if (!size) return std::nullopt;
        std::vector<RankNumber> missing;
        for (RankNumber rank = 0; rank < *size; ++rank) {
            if (!std::ranges::binary_search(present, rank)) missing.push_back(rank);
        }
        return missing;
    }

    bool is_whole() const { return missing_ranks() == std::vector<RankNumber>{}; }

    ErrandResult fetch(std::string selection, std::string ranks) {
        std::map<SpeakerId, Inbox> inboxes;
        Errand errand{.name = errand::send_ranks, .activity = "bringing the ranks' files home"};
        errand.order.add_text("id", record_.id);
        errand.order.add_text(std::move(selection), std::move(ranks));
        errand.listen = [&](SpeakerId speaker, const RecordLine& message) {
            Inbox& inbox = inboxes.try_emplace(speaker, run_, speaker).first->second;
            if (inbox.receive(message)) return;
            if (message.key == "spool") spools_[speaker] = message.text(0);
            if (const auto rank = message.number<RankNumber>(0); rank && message.key == "rank")
                take(inbox, *rank);
        };
        return run_errand(route_, errand);
    }

    void take(Inbox& inbox, RankNumber rank) {
        const fs::path& received = inbox.finish();
        std::error_code ignored;
        // What the rank has copied out of a container.
        for (const fs::path& copy : fs::directory_iterator{saved_object_path(received, ""), ignored})
            inbox.deliver(copy, saved_object_path(run_, copy.filename().native()));
        fs::remove_all(saved_object_path(received, ""), ignored);
        if (inbox.deliver(received, rank_folder(run_, rank))) arrived_.push_back(rank);
        fs::remove_all(received, ignored);  // hosts that share a temporary folder send the same ranks
    }

    /// Slow, but no launcher garbles a lone speaker.
    ErrandResult fetch_one_by_one(ErrandResult result) {
        for (const RankNumber rank : missing_ranks().value_or(std::vector<RankNumber>{})) {
            result = fetch("only", std::to_string(rank));
            if (!result.heard_all()) break;
        }
        return result;
    }

    void discard() const {
        Errand errand{.name = errand::discard, .activity = "removing the nodes' copies"};
        errand.order.add_text("id", record_.id);
        errand.order.add_text("ranks", format_ranks(arrived_));
        if (run_errand(route_, errand).heard_all()) return;
        print_problem({.what = "the nodes' copies of the ranks' files could not be removed",
                       .remedy = "remove " + spool_name(record_.id) + " from their $TMPDIR or /tmp"});
    }

    /// Nothing where every host has answered in full and the job failed: the missing ranks never started.
    std::optional<Problem> failure(const ErrandResult& result) const {
        std::vector<std::string> causes;
        for (const Problem& problem : result.problems()) causes.push_back(problem.what);
        if (!result.heard_all()) causes.push_back(result.why_unheard());
        const bool job_failed = record_.exit_status.value_or(0) != 0;
        if (causes.empty() && job_failed && !may_reach_other_nodes()) return std::nullopt;
        if (causes.empty()) causes.emplace_back("the hosts that the line reaches now do not have them");

        const auto missing = missing_ranks();
        return Problem{
            .what = "the files of " + (missing ? name_ranks(*missing) : "the ranks") + " have not come home",
            .cause = join(causes, "\n") + '\n' + whereabouts(result),
            .remedy = retry_remedy(run_, route_)};
    }

    /// Outside an allocation, each srun gets nodes of its own.
    bool may_reach_other_nodes() const {
        return route_.line.dialect == &slurm() && !Environment::current().get("SLURM_JOB_ID");
    }

    std::string whereabouts(const ErrandResult& result) const {
        std::vector<std::string> places;
        for (const auto& [speaker, answer] : result.answers) {
            const auto spool = spools_.find(speaker);
            if (spool != spools_.end() && (!answer.done || !answer.problems.empty())) {
                places.push_back(answer.host + ':' + spool->second);
            }
        }
        std::ranges::sort(places);
        if (!places.empty() && result.heard_all()) return "they are still in " + join(places, ", ");
        return "if those ranks ran, their files are still on their hosts, in " + spool_name(record_.id) +
               " under $TMPDIR or /tmp";
    }

    fs::path run_;
    const RunRecord& record_;
    const Route& route_;
    std::vector<RankNumber> arrived_;
    std::map<SpeakerId, std::string> spools_;
};

}  // namespace

Gathering gather_ranks(const fs::path& run, const RunRecord& record, const Route& route) {
    return RankGatherer{run, record, route}.gather();
}

}  // namespace mpiprof

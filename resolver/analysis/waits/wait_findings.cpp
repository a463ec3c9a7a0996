#include "resolver/analysis/waits/wait_findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "resolver/analysis/crashes/failures.hpp"
#include "resolver/analysis/losses.hpp"
#include "resolver/analysis/mpi/message_callers.hpp"
#include "resolver/analysis/waits/balance.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

/// Of the mean computing. Below this, ranks that do the same work differ by chance.
constexpr double noise_share = 0.15;

/// Of the waiting for work, for one of its two kinds to get a finding beside the other.
constexpr double least_second_share = 0.25;

/// Of a cause, for one function or call site to stand for it.
constexpr double least_naming_share = 0.3;

enum class JobEnd { normal, stopped, crashed };

JobEnd how_job_ended(const Profile& profile) {
    const JobFailures job = find_failures(profile);
    bool was_stopped = !job.stopped.ranks.empty();
    for (const Failure& failure : job.failures) {
        const bool was_killed = failure.ending == Ending::signal && !is_crash(failure);
        // A program may end with any status after all its work is done.
        const bool is_mere_status =
            failure.ending == Ending::exit && job.stopped.ranks.empty() && job.silent.ranks.empty();
        if (!was_killed && !is_mere_status) return JobEnd::crashed;
        was_stopped = was_stopped || was_killed;
    }
    return !job.left_early.ranks.empty() ? JobEnd::crashed : was_stopped ? JobEnd::stopped : JobEnd::normal;
}

std::string short_name_of(const Symbols& symbols, FunctionId function) {
    return shorten_name(marked_name(symbols, function), 60);
}

/// "MPI_Barrier at solver.c:88"
std::string describe_site(const Analysis& analysis, const CallSite& timed) {
    const Symbols& symbols = analysis.symbols;
    const CallSite site = site_in_script(analysis, timed);
    if (!site.caller) return site.call;
    const auto [function, file, line] = *site.caller;
    if (file) return site.call + " at " + short_source(symbols, file, line);
    return site.call + ", called from " + short_name_of(symbols, function);
}

/// The causes of one kind, added up.
struct WaitsOfKind {
    double ns = 0;
    const WaitCause* named = nullptr;  ///< the function that stands for them, if one does
    std::vector<RankNumber> ranks;
};

WaitsOfKind add_up(const WaitCauses& causes, Lateness lateness) {
    WaitsOfKind sum;
    for (const WaitCause& cause : causes)
        sum.ns += cause.lateness == lateness ? static_cast<double>(cause.ns) : 0;
    std::set<RankNumber> ranks;
    for (const WaitCause& cause : causes) {
        const double share = static_cast<double>(cause.ns) / sum.ns;
        if (cause.lateness != lateness || (!ranks.empty() && share < least_second_share)) continue;
        ranks.insert(cause.ranks.begin(), cause.ranks.end());
        if (sum.named == nullptr && cause.function && share >= least_naming_share) sum.named = &cause;
    }
    sum.ranks.assign(ranks.begin(), ranks.end());
    return sum;
}

/// Where the busy ranks wait most for the work of others.
std::optional<CallSite> main_waiting_site(const Waits& waits, double* share = nullptr) {
    std::map<CallSite, double> by_site;
    double whole_ns = 0;
    for (const SiteWait& row : waits.sites) {
        if (!row.causes || row.wait_ns <= 0) continue;
        const double for_work_ns =
            add_up(*row.causes, Lateness::work).ns + add_up(*row.causes, Lateness::turn).ns;
        const double ns =
            for_work_ns * static_cast<double>(row.busy_wait_ns) / static_cast<double>(row.wait_ns);
        by_site[row.site] += ns;
        whole_ns += ns;
    }
    if (whole_ns <= 0) return std::nullopt;
    const auto& [site, ns] =
        *std::ranges::max_element(by_site, {}, [](const auto& entry) { return entry.second; });
    if (share != nullptr) *share = ns / whole_ns;
    return site;
}

class WaitJudge {
public:
    WaitJudge(Section& section, const Analysis& analysis, const Balance& balance)
        : section_{section}, analysis_{analysis}, balance_{balance} {}

    void judge(JobEnd end) {
        if (!balance_.idle.empty() && (end == JobEnd::normal || waits_.total_ns)) judge_idle_ranks();
        if (!waits_.total_ns) {
            // Of a job that was stopped, the ranks that others wait for may as well have hung.
            if (end == JobEnd::normal) judge_imbalance(balance_.excess);
            return;
        }
        const WaitsOfKind work = add_up(waits_.causes, Lateness::work);
        const WaitsOfKind turns = add_up(waits_.causes, Lateness::turn);
        const double for_work = (work.ns + turns.ns) / busy_ranks();
        const double steady = std::min(balance_.excess, most_that_waiting_allows(end));
        const bool has_imbalance = steady >= least_second_share * for_work && judge_imbalance(steady);
        const double changing = for_work - steady;
        // Some ranks alone do not show whether those that they wait for are late all the time.
        if (changing < least_second_share * for_work ||
            analysis_.summary.ranks.size() < analysis_.profile.ranks.size())
            return;

        const bool in_turn = turns.ns > work.ns;
        const WaitsOfKind& main = in_turn ? turns : work;
        if (!in_turn && !does_late_rank_change(work, has_imbalance)) return;
        const bool is_distinct = main.named != nullptr && main.named->is_distinct && changing > steady;
        if ((!is_distinct && changing < least_beyond_noise()) || is_drowned_by_crowding(changing)) return;
        const double lost = has_imbalance ? changing : for_work;
        if (!matters(lost)) return;
        in_turn ? add_serialization(lost, main) : add_changing_imbalance(lost, main);
    }

private:
    double busy_ranks() const { return static_cast<double>(balance_.busy.size()); }

    /// Ranks that share cores take turns at them, and are late at random, inside MPI and outside.
    double least_beyond_noise() const {
        const auto disturbed_ns = static_cast<double>(wall_.core_wait + waits_.transfer_ns);
        return std::max(noise_share * balance_.mean, disturbed_ns / 2 / busy_ranks());
    }

    /// On shared cores the transfer is mostly time without one, and every wait is stretched as much.
    bool is_drowned_by_crowding(double lost) const {
        return wall_.core_wait > wall_.outside_mpi() / 20 &&
               lost < static_cast<double>(waits_.transfer_ns) / busy_ranks();
    }

    bool does_late_rank_change(const WaitsOfKind& work, bool has_imbalance) const {
        if (work.ranks.size() < 2) return false;
        return !has_imbalance || !std::ranges::includes(slow_ranks(), work.ranks);
    }

    std::vector<RankNumber> slow_ranks() const {
        std::vector<RankNumber> ranks;
        for (const RankId id : balance_.slow) ranks.push_back(analysis_.profile.ranks[id].number);
        return ranks;
    }

    double most_that_waiting_allows(JobEnd end) const {
        double ns = end == JobEnd::normal ? static_cast<double>(waits_.undivided_ns) : 0;
        for (const WaitCause& cause : waits_.causes) {
            // Workers that wait for their master do not wait for each other.
            if (!std::ranges::includes(balance_.idle, cause.ranks)) ns += static_cast<double>(cause.ns);
        }
        return ns / busy_ranks();
    }

    bool is_time() const { return balance_.is_timed || analysis_.metric.unit == "ns"; }

    bool matters(double lost) const {
        return balance_.is_timed ? is_worth_a_finding(std::llround(lost), whole_ns())
                                 : lost >= least_share_of_finding * balance_.whole;
    }

    std::int64_t whole_ns() const {
        return std::max<std::int64_t>(job_wall_ns(analysis_), std::llround(balance_.whole));
    }

    /// "24 s (38%) are lost"
    std::string loss(double lost) const {
        if (is_time()) return describe_loss(std::llround(lost), whole_ns());
        return fmt::format("{:.0f}% of the cost is lost", 100 * lost / balance_.whole);
    }

    /// "About 24 s (38%) are lost waiting in MPI_Allreduce at solver.f90:88"
    std::string waiting_loss(double lost) const {
        double share = 0;
        const std::optional<CallSite> site = main_waiting_site(waits_, &share);
        const std::string text = (waits_.is_estimate ? "About " : "") + loss(lost) + " waiting in ";
        if (!site) return text + "MPI";
        return text + (share < 0.75 ? "MPI, most of all in " : "") + describe_site(analysis_, *site);
    }

    void add(std::string kind, Problem problem, double lost, std::vector<RankNumber> ranks,
             FunctionId function = {}) {
        section_.findings.push_back({.kind = std::move(kind),
                                     .problem = std::move(problem),
                                     .lost_ns = is_time() ? std::optional{std::llround(lost)} : std::nullopt,
                                     .ranks = std::move(ranks),
                                     .function = function ? analysis_.symbols.functions[function].name : ""});
    }

    void judge_idle_ranks() {
        const auto idle = static_cast<double>(balance_.idle.size());
        const double lost = balance_.mean * idle / (idle + busy_ranks());
        if (!matters(lost)) return;
        const bool is_one = balance_.idle.size() == 1;
        add("idle-rank",
            {.what = fmt::format("{} because {} hardly {}, and {} no part in the work of the other {}.",
                                 loss(lost), name_ranks(balance_.idle), is_one ? "computes" : "compute",
                                 is_one ? "takes" : "take", count_of(balance_.busy.size(), "rank")),
             .remedy =
                 is_one
                     ? "If it only hands out tasks, let it work too, or start one rank more than there are cores. Otherwise give it a share of the work."
                     : "Give them a share of the work, or run with fewer ranks."},
            lost, balance_.idle);
    }

    /// Where the profiles of the whole run do not show the function, the steps before the waits may.
    std::optional<ExtraFunction> slow_function() const {
        const std::optional<ExtraFunction> of_run = find_slow_function(analysis_, balance_);
        if (of_run && of_run->share >= least_naming_share) return of_run;
        const WaitCause* const cause = add_up(waits_.causes, Lateness::work).named;
        if (cause == nullptr || cause->ranks.size() > balance_.slow.size()) return std::nullopt;
        const bool is_of_slowest =
            std::ranges::binary_search(cause->ranks, analysis_.profile.ranks[balance_.slowest].number);
        return is_of_slowest ? std::optional{ExtraFunction{cause->function, 1, cause->is_distinct}}
                             : std::nullopt;
    }

    /// Returns whether there is one.
    bool judge_imbalance(double lost) {
        if (!matters(lost) || !is_beyond_chance(analysis_, balance_)) return false;
        const std::optional<ExtraFunction> extra = computes_ ? slow_function() : std::nullopt;
        if (balance_.ratio() < 1 + noise_share && !(extra && extra->is_distinct && extra->share > 0.5))
            return false;

        const std::vector<RankNumber> ranks = slow_ranks();
        std::optional<CallSite> site = main_waiting_site(waits_);
        if (!site) site = guess_waiting_site(analysis_, balance_);
        add_imbalance_field(site);
        add("imbalance", describe_imbalance(lost, ranks, extra ? extra->function : FunctionId{}, site), lost,
            ranks, extra ? extra->function : FunctionId{});
        return true;
    }

    std::string ratio_text() const {
        return fmt::format("{:.{}f} times the mean", balance_.ratio(), balance_.ratio() < 1.2 ? 2 : 1);
    }

    Problem describe_imbalance(double lost, const std::vector<RankNumber>& ranks, FunctionId function,
                               const std::optional<CallSite>& site) const {
        const bool is_one = ranks.size() == 1;
        const char* const verb = computes_ ? (is_one ? "computes" : "compute up to")
                                           : (is_one ? "is outside MPI for" : "are outside MPI for up to");
        std::string text =
            fmt::format("{} because {} {} {}.", loss(lost), name_ranks(ranks), verb, ratio_text());
        if (function)
            text += fmt::format(" {} the extra time in {}.", is_one ? "It spends" : "They spend",
                                short_name_of(analysis_.symbols, function));
        if (site)
            text += fmt::format(" The others wait for {} in {}.", is_one ? "it" : "them",
                                describe_site(analysis_, *site));
        if (!computes_) {
            return {
                .what = text,
                .remedy =
                    "This run does not show whether that is computing, I/O or sleep. A new run with the default tool does."};
        }
        return {.what = text,
                .remedy = fmt::format(
                    "Give {} less of the work. A report with --ranks={} shows that rank's functions.",
                    is_one ? "it" : "them", analysis_.profile.ranks[balance_.slowest].number)};
    }

    void add_imbalance_field(const std::optional<CallSite>& site) {
        const RankNumber rank = analysis_.profile.ranks[balance_.slowest].number;
        section_.fields["imbalance"] = {
            {"rank", rank},
            {"ratio", balance_.ratio()},
            {"waiting_in", site ? Json(site->call) : Json()},
            {"text",
             fmt::format("rank {} computes {}{}", rank, ratio_text(),
                         site ? "; the others wait for it in " + describe_site(analysis_, *site) : "")}};
    }

    void add_changing_imbalance(double lost, const WaitsOfKind& work) {
        const FunctionId function = work.named != nullptr ? work.named->function : FunctionId{};
        const std::string extra =
            function ? "spends the extra time in " + short_name_of(analysis_.symbols, function)
                     : "has computed longer than the others";
        add("changing-imbalance",
            {.what = fmt::format(
                 "{}. The late rank changes from step to step, and {}. The network is not the cause.",
                 waiting_loss(lost), extra),
             .remedy = "Spread that work more evenly within each step, or let the ranks meet less often."},
            lost, work.ranks, function);
    }

    void add_serialization(double lost, const WaitsOfKind& turns) {
        const FunctionId function = turns.named != nullptr ? turns.named->function : FunctionId{};
        add("serialization",
            {.what = fmt::format(
                 "{}. The ranks work one after another: while some {}, the others wait for their turn.",
                 waiting_loss(lost),
                 function ? "run " + short_name_of(analysis_.symbols, function) : "are busy"),
             .remedy =
                 "Let them work at the same time: send each result as soon as it is ready, in smaller parts, and remove barriers between the turns."},
            lost, turns.ranks, function);
    }

    Section& section_;
    const Analysis& analysis_;
    const Balance& balance_;
    const Waits& waits_ = *analysis_.waits;
    bool computes_ = is_known_to_compute(analysis_, balance_);
    WallTime wall_ = analysis_.summary.wall.value_or(WallTime{});
};

}  // namespace

void add_wait_findings(Section& section, const Analysis& analysis) {
    section.fields["imbalance"] = nullptr;
    const std::optional<Balance> balance = find_balance(analysis);
    if (!balance) return;
    if (const JobEnd end = how_job_ended(analysis.profile); end != JobEnd::crashed)
        WaitJudge{section, analysis, *balance}.judge(end);
}

std::string describe_cause(const Symbols& symbols, const WaitCause& cause) {
    // In the order of Lateness.
    constexpr std::array activities{"extra computing", "a turn at work",     "I/O",
                                    "sleep or a lock", "waiting for a core", "other MPI calls",
                                    "unmeasured time"};
    return fmt::format("{}{} on {}", activities[static_cast<std::size_t>(cause.lateness)],
                       cause.function ? " in " + short_name_of(symbols, cause.function) : "",
                       name_ranks(cause.ranks));
}

}  // namespace mpiprof

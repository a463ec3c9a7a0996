#include "resolver/analysis/waits/balance.hpp"

#include <algorithm>
#include <map>

namespace mpiprof {
namespace {

/// Of the median rank's work.
constexpr double idle_share = 0.05;

constexpr double least_excess_samples = 25;

/// Spawned ranks have another task, and another life span.
std::vector<const RankCost*> comparable_ranks(const Profile& profile, const Summary& summary) {
    std::vector<const RankCost*> ranks;
    for (const RankCost& row : summary.ranks) {
        const Rank& rank = profile.ranks[row.rank];
        const bool is_known =
            summary.wall ? row.wall.has_value() : row.cost && rank.data == RankData::complete;
        if (is_known && !rank.spawned_by) ranks.push_back(&row);
    }
    return ranks;
}

/// A worker that had more of a shared core takes more tasks, and keeps nobody waiting.
double longer_outside_mpi(const WallTime& slowest, const std::vector<const RankCost*>& ranks) {
    double ns = 0;
    for (const RankCost* const row : ranks)
        ns += static_cast<double>(slowest.outside_mpi() - row->wall->outside_mpi());
    return std::max(ns / static_cast<double>(ranks.size()), 0.0);
}

double spent_at(const MpiSite& site, const Balance& balance) {
    return static_cast<double>(balance.is_timed ? site.amounts.wall_ns.value_or(0) : site.amounts.cost);
}

}  // namespace

std::vector<RankNumber> find_idle_ranks(const Profile& profile, const Summary& summary) {
    // A rank that serves files is not idle.
    const auto work = [&](const RankCost* row) {
        return summary.compute_of(*row) + (summary.wall ? row->wall->io + row->wall->openmp_wait : 0);
    };
    const std::vector<const RankCost*> ranks = comparable_ranks(profile, summary);
    std::vector<Cost> amounts;
    for (const RankCost* const row : ranks) amounts.push_back(work(row));
    if (amounts.empty()) return {};
    const auto median = amounts.begin() + (std::ssize(amounts) - 1) / 2;
    std::ranges::nth_element(amounts, median);
    std::vector<RankNumber> idle;
    for (const RankCost* const row : ranks) {
        if (static_cast<double>(work(row)) < idle_share * static_cast<double>(*median))
            idle.push_back(profile.ranks[row->rank].number);
    }
    return idle;
}

std::optional<Balance> find_balance(const Analysis& analysis) {
    const Summary& summary = analysis.summary;
    if (!summary.wall && !measures_work(analysis.metric)) return std::nullopt;
    Balance balance{.is_timed = summary.wall.has_value(), .idle = find_idle_ranks(analysis.profile, summary)};
    std::vector<const RankCost*> ranks = comparable_ranks(analysis.profile, summary);
    std::erase_if(ranks, [&](const RankCost* row) {
        return std::ranges::binary_search(balance.idle, analysis.profile.ranks[row->rank].number);
    });
    if (ranks.size() < 2) return std::nullopt;

    const auto computing = [&](const RankCost* row) { return static_cast<double>(summary.compute_of(*row)); };
    double most_else = 0;
    double most_with_else = 0;
    for (const RankCost* const row : ranks) {
        const double besides = balance.is_timed ? static_cast<double>(row->wall->io + row->wall->blocked) : 0;
        most_else = std::max(most_else, besides);
        most_with_else = std::max(most_with_else, computing(row) + besides);
        balance.mean += computing(row) / static_cast<double>(ranks.size());
        balance.whole += static_cast<double>(summary.total_of(*row)) / static_cast<double>(ranks.size());
        balance.busy.push_back(row->rank);
    }
    if (balance.mean <= 0) return std::nullopt;
    const RankCost* const slowest = std::ranges::max(ranks, {}, computing);
    balance.slowest = slowest->rank;
    balance.most = computing(slowest);
    balance.excess = std::max(most_with_else - most_else - balance.mean, 0.0);
    if (balance.is_timed && slowest->is_mpi_timed)
        balance.excess = std::min(balance.excess, longer_outside_mpi(*slowest->wall, ranks));
    for (const RankCost* const row : ranks) {
        if (2 * computing(row) >= balance.most + balance.mean || row == slowest)
            balance.slow.push_back(row->rank);
    }
    return balance;
}

bool is_beyond_chance(const Analysis& analysis, const Balance& balance) {
    const auto is_from_samples = [](const RankCost& row) { return row.wall && !row.is_mpi_timed; };
    if (!analysis.metric.sampled ||
        (balance.is_timed && std::ranges::none_of(analysis.summary.ranks, is_from_samples)))
        return true;
    const auto [total, samples] = analysis.summary.metrics[analysis.summary.metric];
    // Samples stand for CPU time, of which ranks that share cores have less than of wall time.
    const double sampled = analysis.metric.unit == "ns"
                               ? static_cast<double>(total)
                               : balance.whole * static_cast<double>(balance.busy.size());
    return static_cast<double>(samples) * balance.excess >= least_excess_samples * sampled;
}

bool is_known_to_compute(const Analysis& analysis, const Balance& balance) {
    if (!balance.is_timed || analysis.summary.is_watched) return true;
    if (!measures_work(analysis.metric)) return false;
    double most = 0;
    double mean = 0;
    for (const RankCost& row : analysis.summary.ranks) {
        if (!std::ranges::binary_search(balance.busy, row.rank)) continue;
        const auto cost = static_cast<double>(row.cost.value_or(Split{}).compute());
        mean += cost / static_cast<double>(balance.busy.size());
        if (row.rank == balance.slowest) most = cost;
    }
    return most - mean > (balance.ratio() - 1) / 2 * mean;
}

std::optional<ExtraFunction> find_slow_function(const Analysis& analysis, const Balance& balance) {
    std::vector<RankId> others;
    std::ranges::set_difference(balance.busy, balance.slow, std::back_inserter(others));
    if (others.empty()) return std::nullopt;
    FunctionPaths paths{analysis.profile, analysis.symbols, analysis.summary.roles};
    const std::vector<ExtraFunction> functions = paths.compare_ranks(balance.slow, others);
    return functions.empty() ? std::nullopt : std::optional{functions.front()};
}

std::optional<CallSite> guess_waiting_site(const Analysis& analysis, const Balance& balance) {
    const View of_slowest{
        .metric = analysis.view.metric,
        .ranks = RankSelection::parse(std::to_string(analysis.profile.ranks[balance.slowest].number))};
    std::map<CallSite, double> own;
    for (const MpiCall& call : summarize(analysis.profile, analysis.symbols, of_slowest).mpi_calls) {
        for (const MpiSite& site : call.sites) own[{call.name, site.caller}] = spent_at(site, balance);
    }
    std::optional<CallSite> found;
    double longest = 0.1 * balance.excess;  // less would not explain where the others were
    for (const MpiCall& call : analysis.summary.mpi_calls) {
        if (call.is_startup || call.name == unknown_mpi_call) continue;
        for (const MpiSite& site : call.sites) {
            const double mean =
                spent_at(site, balance) / static_cast<double>(balance.busy.size() + balance.idle.size());
            const double wait = mean - own[{call.name, site.caller}];
            if (wait <= longest) continue;
            longest = wait;
            found = {call.name, site.caller};
        }
    }
    return found;
}

std::optional<Efficiency> find_efficiency(const Analysis& analysis) {
    if (!analysis.summary.wall) return std::nullopt;
    const std::vector<const RankCost*> ranks = comparable_ranks(analysis.profile, analysis.summary);
    double mean = 0;
    double most = 0;
    double run = 0;
    for (const RankCost* const row : ranks) {
        const bool has_unplaced_time =
            !row->is_mpi_timed && (row->wall->core_wait + row->wall->unmeasured) * 10 > row->wall->total();
        if (has_unplaced_time) return std::nullopt;
        const auto useful = static_cast<double>(row->wall->outside_mpi());
        mean += useful / static_cast<double>(ranks.size());
        most = std::max(most, useful);
        run = std::max(run, useful + static_cast<double>(row->wall->mpi));
    }
    return most > 0 ? std::optional{Efficiency{std::min(mean / most, 1.0), most / run}} : std::nullopt;
}

}  // namespace mpiprof

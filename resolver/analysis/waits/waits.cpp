#include "resolver/analysis/waits/waits.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <utility>

#include "resolver/analysis/analysis.hpp"
#include "resolver/analysis/waits/balance.hpp"
#include "resolver/analysis/waits/wait_graph.hpp"

namespace mpiprof {
namespace {

/// A wait that has gone round a circle of ranks so often has no start.
constexpr int most_rounds = 2;

/// Each site whose causes are followed costs a pass over all edges.
constexpr std::size_t most_followed_edges = std::size_t{1} << 22;
constexpr std::size_t least_followed_sites = 4;

/// Of the most blamed rank's part in a cause, for another rank to be listed with it.
constexpr double least_listed_blame = 0.25;

/// Of the divided time. The shortest calls are always a sample, but move no figure.
constexpr double negligible_estimate = 0.005;

/// Of some waits, for a cause to be listed.
constexpr double least_listed_cause = 0.005;

/// Follows waits from rank to rank until they reach one that was late of its own accord.
class CauseSearch {
public:
    CauseSearch(const WaitGraph& graph, const std::vector<bool>& is_idle)
        : graph_{graph}, is_idle_{is_idle}, pending_ns_(graph.ranks.size()) {}

    void add(std::uint32_t waiter, const WaitEdge& edge, double times = 1) {
        if (edge.delay) delayed_ns_[{edge.delay, edge.is_alone, edge.late}] += times * edge.direct_ns;
        const WaitingRank& late = graph_.ranks[edge.late];
        // An idle rank waits by design, so its waits explain nothing.
        const double own_wait_ns = is_idle_[edge.late] ? 0 : late.wait_ns;
        const double more_transfer_ns = std::max(late.transfer_ns - graph_.ranks[waiter].transfer_ns, 0.0);
        const double more_file_ns = std::max(late.file_ns - graph_.ranks[waiter].file_ns, 0.0);
        const double ns = times * edge.indirect_ns;
        const double scale = ns / std::max(own_wait_ns + more_transfer_ns + more_file_ns, 1.0);
        pending_ns_[edge.late] += scale * own_wait_ns;
        blame({Lateness::io, {}}, edge.late, scale * more_file_ns);
        blame({Lateness::mpi, {}}, edge.late, ns - scale * (own_wait_ns + more_file_ns));
    }

    WaitCauses causes() && {
        std::vector<double> passed_ns(pending_ns_.size());  // in the last round
        for (int round = 0; round < most_rounds; ++round) {
            for (const std::uint32_t rank : graph_.order) passed_ns[rank] = pass_on(rank);
        }
        const double circling_ns = std::accumulate(pending_ns_.begin(), pending_ns_.end(), 0.0);
        const double all_passed_ns = std::accumulate(passed_ns.begin(), passed_ns.end(), 0.0);
        for (std::uint32_t rank = 0; rank < passed_ns.size(); ++rank) {
            if (passed_ns[rank] > 0) blame_circle(rank, circling_ns * passed_ns[rank] / all_passed_ns);
        }
        limit_to_lateness();
        for (const auto& [key, ns] : delayed_ns_) {
            const auto [delay, is_alone, rank] = key;
            for (const auto& [lateness, extra] : graph_.delays[delay]) {
                const bool is_turn = is_alone && lateness == Lateness::work;
                blame({is_turn ? Lateness::turn : lateness, extra.function}, rank, ns * extra.share,
                      extra.is_distinct);
            }
        }
        return listed_causes();
    }

private:
    using CauseKey = std::pair<Lateness, FunctionId>;
    struct Blame {
        double ns = 0;
        double distinct_ns = 0;
        std::map<RankNumber, double> by_rank;
    };

    void blame(CauseKey cause, RankNumber rank, double ns, bool is_distinct = false) {
        if (ns <= 0) return;
        Blame& sum = blames_[cause];
        sum.ns += ns;
        sum.distinct_ns += is_distinct ? ns : 0;
        sum.by_rank[rank] += ns;
    }

    /// Returns how much.
    double pass_on(std::uint32_t rank) {
        const double ns = std::exchange(pending_ns_[rank], 0);
        if (ns <= 0) return 0;
        for (const WaitEdge& edge : graph_.ranks[rank].edges)
            add(rank, edge, ns / graph_.ranks[rank].wait_ns);
        return ns;
    }

    /// A delay holds up each other rank once at most. What reached it beyond that has gone round in a circle.
    void limit_to_lateness() {
        std::map<RankNumber, double> reached_ns;
        for (const auto& [key, ns] : delayed_ns_) reached_ns[std::get<RankNumber>(key)] += ns;
        for (auto& [key, ns] : delayed_ns_) {
            const RankNumber rank = std::get<RankNumber>(key);
            const double most_ns = graph_.ranks[rank].late_ns * static_cast<double>(graph_.ranks.size() - 1);
            if (reached_ns[rank] <= most_ns) continue;
            const double beyond_ns = ns * (1 - most_ns / reached_ns[rank]);
            blame_circle(rank, beyond_ns);
            ns -= beyond_ns;
        }
    }

    /// In a circle, each rank waits while the others take their steps and get their messages. So only the
    /// share of the steps is a turn at work. The rest is the time of the messages, or of ranks that lack a
    /// core.
    void blame_circle(std::uint32_t number, double circling_ns) {
        const WaitingRank& rank = graph_.ranks[number];
        const double steps_ns = circling_ns * rank.turn_ns / std::max(rank.turn_ns + rank.transfer_ns, 1.0);
        blame({Lateness::mpi, {}}, number, circling_ns - steps_ns);
        blame({Lateness::core_wait, {}}, number, steps_ns * rank.core_wait_share);

        const double turns_ns = steps_ns * (1 - rank.core_wait_share);
        double unnamed_ns = turns_ns;
        for (const ExtraFunction& work : graph_.turn_work) {
            blame({Lateness::turn, work.function}, number, turns_ns * work.share);
            unnamed_ns -= turns_ns * work.share;
        }
        blame({Lateness::turn, {}}, number, unnamed_ns);
    }

    WaitCauses listed_causes() const {
        double whole_ns = 0;
        for (const auto& [key, sum] : blames_) whole_ns += sum.ns;
        WaitCauses causes;
        for (const auto& [key, sum] : blames_) {
            if (sum.ns < least_listed_cause * whole_ns) continue;
            WaitCause& cause = causes.emplace_back(
                WaitCause{key.first, key.second, sum.distinct_ns > sum.ns / 2, {}, std::llround(sum.ns)});
            double most_ns = 0;
            for (const auto& [rank, ns] : sum.by_rank) most_ns = std::max(most_ns, ns);
            for (const auto& [rank, ns] : sum.by_rank) {
                if (ns >= least_listed_blame * most_ns) cause.ranks.push_back(rank);
            }
        }
        std::ranges::stable_sort(causes, std::greater{}, &WaitCause::ns);
        return causes;
    }

    const WaitGraph& graph_;
    const std::vector<bool>& is_idle_;
    std::vector<double> pending_ns_;  ///< by rank: the waiting for it that its own waits must explain
    std::map<std::tuple<Id<Delay>, bool, RankNumber>, double> delayed_ns_;
    std::map<CauseKey, Blame> blames_;
};

/// The page makes a view for each of several ranks.
const WaitGraph& graph_of(const NamedMeasurements& job, const Summary& summary) {
    static std::mutex making;
    const std::scoped_lock lock{making};
    if (!job.wait_graph)
        job.wait_graph =
            std::make_shared<WaitGraph>(make_wait_graph(job.measured.profile, job.symbols, summary.roles));
    return *job.wait_graph;
}

void add_site_times(Waits& waits, const WaitGraph& graph, const std::vector<RankNumber>& chosen) {
    struct Sum {
        double wall_ns = 0;
        double divided_ns = 0;
        double wait_ns = 0;
    };
    Table<CallSite, Sum> sums(graph.sites.size());
    double transfer_ns = 0;
    double estimated_ns = 0;
    for (const RankNumber rank : chosen) {
        transfer_ns += graph.ranks[rank].transfer_ns;
        waits.file_ns += std::llround(graph.ranks[rank].file_ns);
        for (const WaitEdge& edge : graph.ranks[rank].edges) sums[edge.site].wait_ns += edge.ns();
        for (const SiteTime& time : graph.ranks[rank].sites) {
            sums[time.site].wall_ns += time.wall_ns;
            sums[time.site].divided_ns += time.divided_ns;
            estimated_ns += time.estimated_ns;
        }
    }
    std::int64_t total_ns = 0;
    for (const CallSiteId site : sums.ids()) {
        const Sum& sum = sums[site];
        if (!is_mpi_io(graph.sites[site].call))
            waits.undivided_ns += std::llround(std::max(sum.wall_ns - sum.divided_ns, 0.0));
        if (sum.divided_ns > 0) total_ns += waits.by_site[graph.sites[site]] = std::llround(sum.wait_ns);
    }
    waits.total_ns = total_ns;
    waits.is_estimate = estimated_ns > negligible_estimate * (static_cast<double>(total_ns) + transfer_ns);
    waits.transfer_ns = std::llround(transfer_ns);
}

void add_causes(Waits& waits, const WaitGraph& graph, const std::vector<RankNumber>& chosen,
                const std::vector<bool>& is_idle) {
    struct Row {
        CallSiteId site;
        WaitKind kind{};
        double ns = 0;
        double busy_ns = 0;
        std::vector<std::pair<RankNumber, const WaitEdge*>> edges;
    };
    std::map<std::pair<CallSiteId, WaitKind>, Row> by_key;
    CauseSearch of_all{graph, is_idle};
    for (const RankNumber rank : chosen) {
        for (const WaitEdge& edge : graph.ranks[rank].edges) {
            Row& row = by_key.try_emplace({edge.site, edge.kind}, Row{edge.site, edge.kind}).first->second;
            row.ns += edge.ns();
            row.edges.emplace_back(rank, &edge);
            if (is_idle[rank]) continue;
            row.busy_ns += edge.ns();
            of_all.add(rank, edge);
        }
    }
    waits.causes = std::move(of_all).causes();

    std::vector<Row> rows;
    for (auto& [key, row] : by_key) rows.push_back(std::move(row));
    std::ranges::stable_sort(rows, std::greater{}, &Row::ns);
    std::size_t edges = 1;
    for (const WaitingRank& rank : graph.ranks) edges += rank.edges.size() + 1;
    for (const Row& row : rows) {
        waits.sites.push_back(
            {graph.sites[row.site], row.kind, std::llround(row.ns), std::llround(row.busy_ns)});
        if (waits.sites.size() > std::max(least_followed_sites, most_followed_edges / edges)) continue;
        CauseSearch search{graph, is_idle};
        for (const auto& [rank, edge] : row.edges) search.add(rank, *edge);
        waits.sites.back().causes = std::move(search).causes();
    }
}

}  // namespace

std::optional<std::int64_t> Waits::wait_ns(const std::string& call) const {
    std::optional<std::int64_t> sum;
    for (const auto& [site, ns] : by_site) {
        if (site.call == call) sum = sum.value_or(0) + ns;
    }
    return sum;
}

std::optional<std::int64_t> Waits::wait_ns(const std::string& call,
                                           const std::optional<Frame>& caller) const {
    const auto found = by_site.find({call, caller});
    return found != by_site.end() ? std::optional{found->second} : std::nullopt;
}

std::shared_ptr<const Waits> find_waits(const NamedMeasurements& job, const Summary& summary) {
    const Profile& profile = job.measured.profile;
    const WaitGraph& graph = graph_of(job, summary);
    std::vector<RankNumber> chosen;
    for (const RankCost& row : summary.ranks) {
        const RankNumber rank = profile.ranks[row.rank].number;
        if (rank < graph.ranks.size() && graph.ranks[rank].id == row.rank) chosen.push_back(rank);
    }
    auto waits = std::make_shared<Waits>();
    if (chosen.empty()) return waits;

    std::vector<bool> is_idle(graph.ranks.size());
    for (const RankNumber rank : find_idle_ranks(profile, summary)) {
        if (rank < is_idle.size()) is_idle[rank] = true;
    }
    if (graph.clock_error_ns) waits->clock_error_ns = std::llround(*graph.clock_error_ns);
    add_site_times(*waits, graph, chosen);
    add_causes(*waits, graph, chosen, is_idle);
    return waits;
}

}  // namespace mpiprof

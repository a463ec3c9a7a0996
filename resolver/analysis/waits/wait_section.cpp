// Who waits for whom: the findings about late ranks.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "resolver/analysis/sections.hpp"
#include "resolver/report/wording.hpp"

namespace mpiprof {
namespace {

/// Below this, ranks of an even program differ by chance.
constexpr double imbalance_ratio = 1.15;

/// One rank computes clearly more than the mean.
struct Imbalance {
    RankNumber rank = 0;
    double ratio = 0;
    std::optional<std::int64_t> excess_ns;  ///< beyond the mean, where the measure is a time
    std::string waiting_call;               ///< where the others lose most against it; may be empty
    std::optional<Frame> waiting_site;
};

void find_waiting_call(const Analysis& analysis, bool timed, double excess, Imbalance& found) {
    const View view{.metric = analysis.view.metric,
                    .ranks = RankSelection::parse(std::to_string(found.rank))};
    const Summary own = summarize(analysis.profile, analysis.symbols, view);
    const auto spent = [&](const MpiAmounts& amounts) {
        return static_cast<double>(timed ? amounts.wall_ns.value_or(0) : amounts.cost);
    };
    double longest = 0.1 * excess;  // less would not explain where the others were
    for (const MpiCall& call : analysis.summary.mpi_calls) {
        if (call.is_startup || call.name == unknown_mpi_call) continue;
        const auto same = std::ranges::find(own.mpi_calls, call.name, &MpiCall::name);
        const double wait = spent(call.amounts) / static_cast<double>(analysis.summary.ranks.size()) -
                            (same == own.mpi_calls.end() ? 0 : spent(same->amounts));
        if (wait <= longest) continue;
        longest = wait;
        found.waiting_call = call.name;
        found.waiting_site = call.sites.front().caller;
    }
}

std::optional<Imbalance> find_imbalance(const Analysis& analysis) {
    // A rank with a larger heap does not keep the others waiting.
    if (analysis.metric.unit == "bytes") return std::nullopt;
    std::vector<RankCost> peers = analysis.summary.ranks;
    const auto has_whole_profile = [&](const RankCost& rank) {
        return rank.cost && analysis.profile.ranks[rank.rank].data == RankData::complete;
    };
    // Spawned ranks have another task, and another life span.
    std::erase_if(peers, [&](const RankCost& rank) {
        return analysis.profile.ranks[rank.rank].spawned_by || (!rank.wall && !has_whole_profile(rank));
    });
    const bool timed = std::ranges::all_of(peers, [](const RankCost& rank) { return rank.wall.has_value(); });
    if (!timed) std::erase_if(peers, std::not_fn(has_whole_profile));
    if (peers.size() < 2) return std::nullopt;
    const auto computing = [&](const RankCost& rank) {
        return static_cast<double>(timed ? rank.wall.value_or(WallTime{}).compute
                                         : rank.cost.value_or(Split{}).compute());
    };
    double usual = 0;
    double whole = 0;
    for (const RankCost& rank : peers) {
        usual += computing(rank) / static_cast<double>(peers.size());
        whole += static_cast<double>(timed ? rank.wall.value_or(WallTime{}).total()
                                           : rank.cost.value_or(Split{}).total) /
                 static_cast<double>(peers.size());
    }
    const RankCost slowest = std::ranges::max(peers, {}, computing);
    const double most = computing(slowest);
    if (usual <= 0 || most < imbalance_ratio * usual || most - usual < least_share_of_finding * whole)
        return std::nullopt;

    Imbalance found{.rank = analysis.profile.ranks[slowest.rank].number, .ratio = most / usual};
    if (timed || analysis.metric.unit == "ns") found.excess_ns = std::llround(most - usual);
    find_waiting_call(analysis, timed, most - usual, found);
    return found;
}

/// "rank 2 computes 2.9 times the mean; the others wait for it in MPI_Barrier at solver.c:88"
std::string describe_imbalance(const Analysis& analysis, const Imbalance& imbalance) {
    std::string text = fmt::format("rank {} computes {:.1f} times the mean", imbalance.rank, imbalance.ratio);
    if (imbalance.waiting_call.empty()) return text;
    text += "; the others wait for it in " + imbalance.waiting_call;
    if (!imbalance.waiting_site) return text;
    const auto [function, file, line] = *imbalance.waiting_site;
    if (file) return text + " at " + short_source(analysis.symbols, file, line);
    return text + ", called from " + shorten_name(analysis.symbols.functions[function].name, 60);
}

}  // namespace

Section wait_section(const Analysis& analysis) {
    Section section{.key = "waits", .title = "Waiting"};
    section.fields["imbalance"] = nullptr;
    const std::optional<Imbalance> imbalance = find_imbalance(analysis);
    if (!imbalance) return section;
    const std::string text = describe_imbalance(analysis, *imbalance);
    section.fields["imbalance"] = {{"rank", imbalance->rank},
                                   {"ratio", imbalance->ratio},
                                   {"waiting_in", or_null(imbalance->waiting_call)},
                                   {"text", text}};
    section.findings.push_back(
        {.kind = "imbalance",
         .problem = {.what = text,
                     .remedy =
                         fmt::format("give rank {0} less of the work; report --ranks={0} shows its functions",
                                     imbalance->rank)},
         .lost_ns = imbalance->excess_ns,
         .ranks = {imbalance->rank}});
    return section;
}

}  // namespace mpiprof

#include "resolver/report/activity_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "resolver/report/text_table.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_rank_rows = 8;
constexpr std::size_t default_call_rows = 6;

std::string share_of(Cost part, const Split& whole) {
    return format_percent(static_cast<double>(part), static_cast<double>(whole.total));
}

std::string split_in_words(const Split& split) {
    std::string text = "compute " + share_of(split.compute(), split);
    if (split.mpi > 0) text += ", MPI " + share_of(split.mpi, split);
    if (split.openmp_wait > 0) text += ", OpenMP waiting or scheduling " + share_of(split.openmp_wait, split);
    if (split.startup > 0) text += ", start-up " + share_of(split.startup, split);
    return text;
}

std::vector<RankCost> measured_ranks(const Summary& summary) {
    std::vector<RankCost> ranks = summary.ranks;
    std::erase_if(ranks, [](const RankCost& rank) { return !rank.cost && !rank.wall; });
    return ranks;
}

std::string describe_end(const Rank& rank) {
    std::vector<std::string> facts;
    if (rank.spawned_by) facts.emplace_back("spawned");
    if (rank.data != RankData::complete) facts.emplace_back(name_of(rank.data));
    if (rank.signal) facts.push_back(signal_name(*rank.signal));
    if (rank.exit_code.value_or(0) != 0) facts.push_back(fmt::format("exit {}", rank.exit_code.value_or(0)));
    return join(facts, ", ");
}

std::string format_rank_rows(const Report& report, std::span<const RankCost> ranks) {
    using enum Column::Kind;
    const Summary& summary = report.summary;
    const std::string metric = summary.metric ? report.profile.metrics[summary.metric].name : "cost";
    TextTable table{.columns = {{"rank", number},
                                {"host", text, 2},
                                {metric, number, summary.wall ? 3 : 0},
                                {"wall", number, 1},
                                {"compute", number},
                                {"MPI", number},
                                {"OpenMP", number},
                                {"start-up", number},
                                {"unsampled", number},
                                {"end"}}};
    const Split& whole = summary.wall.value_or(summary.cost);
    for (const RankCost& row : ranks) {
        const Rank& rank = report.profile.ranks[row.rank];
        const auto part = [&](Cost of_rank, Cost of_job) -> std::string {
            if (!(summary.wall ? row.wall : row.cost) || of_job == 0) return "";
            return summary.wall ? format_duration(of_rank)
                                : format_cost(report, static_cast<double>(of_rank));
        };
        const Split own = summary.split_of(row);
        table.rows.push_back({std::to_string(rank.number), rank.host,
                              row.cost ? format_cost(report, static_cast<double>(row.cost->total)) : "-",
                              rank.wall_ns ? format_duration(*rank.wall_ns) : "",
                              part(own.compute(), whole.total - whole.compute()), part(own.mpi, whole.mpi),
                              part(own.openmp_wait, whole.openmp_wait), part(own.startup, whole.startup),
                              row.unsampled_ns ? share_of(*row.unsampled_ns, {rank.wall_ns.value_or(0)}) : "",
                              describe_end(rank)});
    }
    return format_table(table, report.style);
}

/// All of a few ranks; of many, those that compute most and least.
std::string differing_ranks(const Report& report) {
    std::vector<RankCost> ranks = measured_ranks(report.summary);
    if (ranks.size() <= most_rank_rows) return format_rank_rows(report, ranks);
    std::ranges::stable_sort(ranks, std::greater{},
                             [&](const RankCost& rank) { return report.summary.split_of(rank).compute(); });
    const std::size_t hidden = ranks.size() - most_rank_rows;
    ranks.erase(ranks.begin() + most_rank_rows / 2, ranks.end() - most_rank_rows / 2);
    return format_rank_rows(report, ranks) +
           wrap(fmt::format("These compute most and least; --by=rank adds the {} between.",
                            count_of(hidden, "rank")),
                report.style.width);
}

bool ranks_differ(const Summary& summary) {
    constexpr double notable_gap = 0.15;  // of a rank's whole run
    Cost least = INT64_MAX;
    Cost most = 0;
    Cost longest = 0;
    for (const RankCost& rank : measured_ranks(summary)) {
        const Split split = summary.split_of(rank);
        least = std::min(least, split.compute());
        most = std::max(most, split.compute());
        longest = std::max(longest, split.total);
    }
    return summary.imbalance ||
           static_cast<double>(most - least) > notable_gap * static_cast<double>(longest);
}

std::string unsampled_in_words(const Report& report) {
    std::vector<double> shares;
    for (const RankCost& row : report.summary.ranks) {
        const std::int64_t wall_ns = report.profile.ranks[row.rank].wall_ns.value_or(0);
        if (row.unsampled_ns && wall_ns > 0)
            shares.push_back(static_cast<double>(*row.unsampled_ns) / static_cast<double>(wall_ns));
    }
    if (shares.empty()) return "";
    const auto [least, most] = std::ranges::minmax(shares);
    const std::string low = fmt::format("{:.0f}%", 100 * least);
    const std::string high = fmt::format("{:.0f}%", 100 * most);
    return fmt::format("they did not see {} of {} wall time", low == high ? low : low + " to " + high,
                       shares.size() == 1 ? "the" : "each rank's");
}

/// Of the ranks of MPI_COMM_WORLD, or of the spawned ones. Empty where there is no such time.
std::string wall_time_in_words(const Report& report, bool spawned) {
    Split sum;
    std::int64_t ranks = 0;
    for (const RankCost& row : report.summary.ranks) {
        if (!row.wall || report.profile.ranks[row.rank].spawned_by.has_value() != spawned) continue;
        sum += *row.wall;
        ++ranks;
    }
    if (!report.summary.wall || ranks == 0) return "";
    return format_duration(sum.total / ranks) + " a rank: " + split_in_words(sum);
}

std::string overview_line(const Report& report, std::string label, const std::string& text) {
    constexpr std::size_t margin = 11;
    label.resize(margin, ' ');
    return wrap(printable(text), report.style.width, label, margin);
}

}  // namespace

std::string describe_untimed_calls(const Report& report) {
    std::vector<RankNumber> ranks;
    std::string call;
    for (const RankCost& row : report.summary.ranks) {
        if (row.untimed_call.empty()) continue;
        ranks.push_back(report.profile.ranks[row.rank].number);
        if (call.empty()) call = row.untimed_call;
    }
    if (ranks.empty()) return "";
    return fmt::format(
        "cannot be divided: {} spent time in {}, which was not timed. A call is timed when it goes to a shared "
        "MPI library and returns",
        name_ranks(ranks), call);
}

std::string describe_spawned_ranks(const Report& report) {
    std::vector<RankNumber> children;
    std::set<RankNumber> parents;
    for (const RankCost& row : report.summary.ranks) {
        const Rank& rank = report.profile.ranks[row.rank];
        if (!rank.spawned_by) continue;
        children.push_back(rank.number);
        parents.insert(*rank.spawned_by);
    }
    if (children.empty()) return "";
    const std::string wall = wall_time_in_words(report, true);
    return name_ranks(children) + ", by " + name_ranks({parents.begin(), parents.end()}) +
           (wall.empty() ? "" : "; " + wall);
}

std::string activity_overview(const Report& report) {
    const Summary& summary = report.summary;
    std::string text;
    if (const std::string wall = wall_time_in_words(report, false); !wall.empty())
        text += overview_line(report, "Wall time", wall);
    if (const std::string untimed = describe_untimed_calls(report); !untimed.empty())
        text += overview_line(report, "Wall time", untimed);
    if (const std::string spawned = describe_spawned_ranks(report); !spawned.empty())
        text += overview_line(report, "Spawned", spawned);
    if (summary.cost.total == 0) return text;
    const bool sampled = report.profile.metrics[summary.metric].sampled;
    const std::string unseen = unsampled_in_words(report);
    if (summary.cost.compute() != summary.cost.total || !unseen.empty()) {
        text += overview_line(report, sampled ? "Samples" : "Cost",
                              split_in_words(summary.cost) + (unseen.empty() ? "" : "; " + unseen));
    }
    if (summary.imbalance)
        text += overview_line(report, "Imbalance", describe_imbalance(report, *summary.imbalance));
    if (summary.view.by != Grouping::rank && ranks_differ(summary))
        text += (text.empty() ? "" : "\n") + differing_ranks(report);
    return text;
}

std::string rank_table(const Report& report) {
    return format_rank_rows(report, top_rows(report, report.summary.ranks));
}

std::string mpi_call_table(const Report& report) {
    using enum Column::Kind;
    const Summary& summary = report.summary;
    const auto sites = dearest_mpi_sites(summary);
    const bool sampled = report.profile.metrics[summary.metric].sampled;
    TextTable table{.columns = {{"wall", number},
                                {"a rank", number, 2},
                                {sampled ? "samples" : "cost", number},
                                {"calls", number, 1},
                                {"MPI call"},
                                {"called from", name},
                                {"source", text},
                                {"mark"}}};
    const auto ranks = std::ssize(measured_ranks(summary));
    for (const auto& [call, site] : top_rows(report, sites, default_call_rows)) {
        const auto& [cost, calls, wall_ns] = site->amounts;
        const std::optional<Frame>& caller = site->caller;
        table.rows.push_back({wall_ns && summary.wall ? share_of(*wall_ns, *summary.wall) : "",
                              wall_ns ? format_duration(*wall_ns / ranks) : "", format_share(report, cost),
                              calls ? format_count(static_cast<std::int64_t>(*calls)) : "", call->name,
                              caller ? report.symbols.functions[caller->function].name : "",
                              caller ? short_source(report.symbols, caller->file, caller->line) : "",
                              caller ? trust_mark(report.symbols, caller->function) : ""});
    }
    return format_table(table, report.style);
}

}  // namespace mpiprof

#include "resolver/analysis/costs/summary.hpp"

#include <algorithm>

#include "resolver/analysis/costs/code_costs.hpp"
#include "resolver/analysis/mpi/mpi_time.hpp"
#include "resolver/analysis/time/main_thread.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

MetricId choose_metric(const Profile& profile, const std::optional<std::string>& name) {
    std::vector<std::string> names;
    for (const MetricId id : profile.metrics.ids()) {
        if (!name || profile.metrics[id].name == *name) return id;
        names.push_back(profile.metrics[id].name);
    }
    if (!name) return {};
    if (has_watched_ranks(profile)) names.emplace_back(wall_time_metric);
    if (tool_info(profile.job.tool).output == ToolOutput::counts)
        throw usage_error("the report of --tool=stat shows all its events at once", "leave out --metric");
    throw usage_error("this profile has no metric '" + *name + "'",
                      names.empty() ? "it holds no measurements" : "choose from " + join(names, ", "));
}

/// Leaves one for each call site and callee, sorted so. Returns how many.
std::size_t add_up_arcs(std::vector<ArcCost>& arcs) {
    const auto key = [](const ArcCost& arc) {
        return std::uint64_t{arc.call_site.index} << 32 | arc.callee.index;
    };
    std::ranges::stable_sort(arcs, {}, key);
    std::size_t count = 0;
    for (const ArcCost& arc : arcs) {
        if (count != 0 && key(arcs[count - 1]) == key(arc)) {
            arcs[count - 1].inclusive += arc.inclusive;
        } else {
            arcs[count++] = arc;
        }
    }
    arcs.resize(count);
    return count;
}

/// The first pass over the ranks. Also adds up every metric.
CombinedCosts combine_ranks(const Profile& profile, const std::vector<RankId>& ranks, Summary& summary) {
    CombinedCosts combined{.stacks = Table<StackNode, Cost>(profile.stacks.size())};
    std::size_t distinct_arcs = 0;
    for (const RankId rank : ranks) {
        for (const auto costs = profile.costs.share(rank); const Stream& stream : *costs) {
            for (const StackCost& entry : stream.stacks) {
                summary.metrics[entry.metric].total += entry.cost;
                summary.metrics[entry.metric].samples += entry.samples;
                if (entry.metric == summary.metric) combined.stacks[entry.stack] += entry.cost;
            }
            for (const ArcCost& arc : stream.arcs) {
                if (arc.metric == summary.metric) combined.arcs.push_back(arc);
            }
        }
        if (combined.arcs.size() > 2 * distinct_arcs || rank == ranks.back())
            distinct_arcs = add_up_arcs(combined.arcs);
    }
    return combined;
}

/// Ranks of one job may have run different tools. A rank never counts as zero for another tool's metric.
bool has_measured(const Subject& subject, const Rank& rank, const RankCosts& costs) {
    if (!subject.metric || rank.data == RankData::missing || rank.data == RankData::skipped) return false;
    const auto is_gperftools = [&](MetricId id) { return subject.profile.metrics[id].unit == "samples"; };
    const Metric& wanted = subject.profile.metrics[subject.metric];
    if (wanted.name == wall_time_metric) return rank.tallies.contains(watch_tallies.name);
    for (const Stream& stream : costs) {
        if (stream.stacks.empty()) continue;
        const MetricId own = stream.stacks.front().metric;
        return subject.profile.metrics[own].sampled == wanted.sampled &&
               is_gperftools(own) == is_gperftools(subject.metric);
    }
    return true;
}

void add_threads(Summary& summary, RankId rank, const RankCosts& costs) {
    for (const Stream& stream : costs) {
        ThreadCost thread{rank, stream.pid, stream.tid, stream.name};
        for (const StackCost& entry : stream.stacks)
            thread.total += entry.metric == summary.metric ? entry.cost : 0;
        if (thread.total != 0) summary.threads.push_back(thread);
    }
}

/// In place of what the times of the MPI calls alone have told.
void take_watched_time(RankCost& row, const MainThreads& threads, const Rank& rank, const RankCosts& costs) {
    const std::optional<MainThread> thread =
        row.untimed_call.empty() ? threads.of(rank, costs) : std::nullopt;
    if (!thread) return;
    row.wall = divide_wall_time(*thread, rank);
    row.is_watched = true;
}

void add_up_ranks(Summary& summary) {
    WallTime wall;
    bool all_timed = true;
    bool all_watched = true;
    for (const RankCost& rank : summary.ranks) {
        summary.cost += rank.cost.value_or(Split{});
        wall += rank.wall.value_or(WallTime{});
        all_timed = all_timed && (rank.wall || !rank.cost);
        all_watched = all_watched && (rank.is_watched || !rank.wall);
    }
    if (all_timed && wall.total() > 0) summary.wall = wall;
    summary.is_watched = summary.wall && all_watched;
}

/// A third pass, once it is known which functions are the hottest.
void follow_functions(const Profile& profile, const CodeCosts& code, Summary& summary) {
    constexpr std::size_t followed_functions = 16;
    const std::size_t count = std::min(followed_functions, summary.functions.size());
    for (const RankCost& rank : summary.ranks) {
        const Table<Function, Cost> self = code.self_costs(*profile.costs.share(rank.rank));
        for (FunctionCost& row : std::span{summary.functions}.first(count)) {
            row.self_by_rank.push_back(rank.cost ? std::optional{self[row.function]} : std::nullopt);
        }
    }
}

}  // namespace

std::vector<RankId> choose_ranks(const Profile& profile, const RankSelection& selection) {
    std::vector<RankId> chosen;
    std::vector<RankNumber> numbers;
    for (const RankId id : profile.ranks.ids()) {
        numbers.push_back(profile.ranks[id].number);
        if (selection.contains(numbers.back())) chosen.push_back(id);
    }
    if (!chosen.empty() || selection.is_all()) return chosen;
    throw usage_error("--ranks=" + selection.text() + " names no rank of this profile",
                      "it has " + name_ranks(numbers));
}

Cost whole_of(const Summary& summary) {
    Cost whole = summary.cost.total;
    for (const Cost cost : summary.stack_costs) whole -= std::min<Cost>(cost, 0);
    return whole;
}

Summary summarize(const Profile& profile, const Symbols& symbols, const View& view) {
    Summary summary{.roles = find_roles(profile, symbols),
                    .metric = choose_metric(profile, view.metric),
                    .metrics = Table<Metric, MetricTotal>(profile.metrics.size())};
    const std::vector<RankId> ranks = choose_ranks(profile, view.ranks);
    const Subject subject{profile, symbols, view, summary.metric, summary.roles};
    CombinedCosts combined = combine_ranks(profile, ranks, summary);
    const auto structure =
        (combined.arcs.empty() ? structure_of_stacks : structure_of_arcs)(subject, combined);

    CodeCosts code{subject, *structure};
    MpiTime mpi{subject, *structure};
    const MainThreads threads{subject};
    for (const RankId id : ranks) {
        const auto shared = profile.costs.share(id);
        const RankCosts& costs = *shared;
        const bool is_measured = has_measured(subject, profile.ranks[id], costs);
        summary.ranks.push_back(is_measured ? mpi.add_rank(id, costs) : mpi.add_unprofiled_rank(id));
        take_watched_time(summary.ranks.back(), threads, profile.ranks[id], costs);
        if (!is_measured) continue;
        code.add_rank(profile.ranks[id], costs);
        if (view.needs(Grouping::thread)) add_threads(summary, id, costs);
    }

    add_up_ranks(summary);
    summary.functions = code.functions();
    if (view.needs(Grouping::rank)) follow_functions(profile, code, summary);
    summary.computed = code.computed();
    summary.lines = code.lines(combined);
    summary.modules = code.modules();
    summary.mpi_calls = mpi.calls();
    if (view.needs_tree()) summary.tree = structure->tree();
    summary.stack_costs = std::move(combined.stacks);
    return summary;
}

}  // namespace mpiprof

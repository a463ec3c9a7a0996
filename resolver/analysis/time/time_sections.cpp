// Where the time went: of the whole job, of each rank, and of each rank in the hottest functions.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "resolver/analysis/sections.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_rank_rows = 8;

struct ActivityInfo {
    const char* key;
    const char* name;
    const char* label;  ///< of a column
    Cost (*part)(const Split& split);
};

constexpr std::array<ActivityInfo, 4> activities{{
    {"compute", "compute", "compute", [](const Split& split) { return split.compute(); }},
    {"mpi", "MPI", "MPI", [](const Split& split) { return split.mpi; }},
    {"openmp", "OpenMP waiting or scheduling", "OpenMP",
     [](const Split& split) { return split.openmp_wait; }},
    {"startup", "start-up", "start-up", [](const Split& split) { return split.startup; }},
}};

Note divided(std::string label, std::string text, const Split& split) {
    Note note{.text = std::move(text), .label = std::move(label)};
    for (const auto& [key, name, column_label, part] : activities) {
        const double share =
            split.total == 0 ? 0 : static_cast<double>(part(split)) / static_cast<double>(split.total);
        if (share > 0 || note.parts.empty()) note.parts.push_back({key, name, share});
    }
    return note;
}

/// Of the ranks of MPI_COMM_WORLD, or of the spawned ones.
std::optional<Note> wall_time(const Analysis& analysis, bool spawned) {
    Split sum;
    std::int64_t ranks = 0;
    for (const RankCost& row : analysis.summary.ranks) {
        if (!row.wall || analysis.profile.ranks[row.rank].spawned_by.has_value() != spawned) continue;
        sum += *row.wall;
        ++ranks;
    }
    if (!analysis.summary.wall || ranks == 0) return std::nullopt;
    return divided("Wall time", format_duration(sum.total / ranks) + " per rank", sum);
}

std::optional<Note> untimed_calls(const Analysis& analysis) {
    std::vector<RankNumber> ranks;
    std::string call;
    for (const RankCost& row : analysis.summary.ranks) {
        if (row.untimed_call.empty()) continue;
        ranks.push_back(analysis.profile.ranks[row.rank].number);
        if (call.empty()) call = row.untimed_call;
    }
    if (ranks.empty()) return std::nullopt;
    return Note{
        .text = fmt::format(
            "cannot be divided: {} spent time in {}, which was not timed. A call is timed when it goes to a shared "
            "MPI library and returns",
            name_ranks(ranks), call),
        .label = "Wall time"};
}

std::optional<Note> spawned_ranks(const Analysis& analysis) {
    std::vector<RankNumber> children;
    std::set<RankNumber> parents;
    for (const RankCost& row : analysis.summary.ranks) {
        const Rank& rank = analysis.profile.ranks[row.rank];
        if (!rank.spawned_by) continue;
        children.push_back(rank.number);
        parents.insert(*rank.spawned_by);
    }
    if (children.empty()) return std::nullopt;
    Note note = wall_time(analysis, true).value_or(Note{});
    note.label = "Spawned";
    note.text = name_ranks(children) + ", by " + name_ranks({parents.begin(), parents.end()}) +
                (note.text.empty() ? "" : "; " + note.text);
    return note;
}

std::optional<double> unsampled_share(const Profile& profile, const RankCost& row) {
    const std::int64_t wall_ns = profile.ranks[row.rank].wall_ns.value_or(0);
    if (!row.unsampled_ns || wall_ns <= 0) return std::nullopt;
    return static_cast<double>(*row.unsampled_ns) / static_cast<double>(wall_ns);
}

std::string describe_unsampled_time(const Analysis& analysis) {
    std::vector<double> shares;
    for (const RankCost& row : analysis.summary.ranks) {
        if (const auto share = unsampled_share(analysis.profile, row)) shares.push_back(*share);
    }
    if (shares.empty()) return "";
    const auto [least, most] = std::ranges::minmax(shares);
    const std::string low = fmt::format("{:.0f}%", 100 * least);
    const std::string high = fmt::format("{:.0f}%", 100 * most);
    return fmt::format("{} of {} wall time has no samples", low == high ? low : low + " to " + high,
                       shares.size() == 1 ? "the" : "each rank's");
}

std::optional<Note> cost_split(const Analysis& analysis) {
    const Split& cost = analysis.summary.cost;
    Note note = divided(analysis.metric.sampled ? "Samples" : "Cost", "", cost);
    note.remark = describe_unsampled_time(analysis);
    const bool says_something = analysis.view.explore || cost.compute() != cost.total || !note.remark.empty();
    return analysis.has_costs() && says_something ? std::optional{note} : std::nullopt;
}

/// From the events of cachegrind, or of callgrind with its simulations on.
std::optional<Note> miss_rates(const Analysis& analysis) {
    const auto total = [&](std::initializer_list<std::string_view> events) {
        Cost sum = 0;
        for (const MetricId id : analysis.profile.metrics.ids()) {
            if (std::ranges::count(events, analysis.profile.metrics[id].name) > 0)
                sum += analysis.summary.metrics[id].total;
        }
        return static_cast<double>(sum);
    };
    std::vector<std::string> rates;
    if (const double accesses = total({"Dr", "Dw"}); accesses > 0) {
        rates.push_back(format_percent(total({"D1mr", "D1mw"}), accesses) +
                        " of data accesses miss the first-level cache (--metric=D1mr), " +
                        format_percent(total({"DLmr", "DLmw"}), accesses) + " the last (DLmr)");
    }
    if (const double branches = total({"Bc", "Bi"}); branches > 0)
        rates.push_back(format_percent(total({"Bcm", "Bim"}), branches) +
                        " of branches are mispredicted (Bcm)");
    return rates.empty() ? std::nullopt
                         : std::optional{Note{.text = join(rates, "; "), .label = "Simulated"}};
}

/// A terminal has the table of functions right below.
std::optional<Note> hottest_function(const Analysis& analysis) {
    const std::vector<FunctionCost>& functions = analysis.summary.functions;
    if (!analysis.view.explore || functions.empty() || functions.front().self == 0) return std::nullopt;
    const Function& function = analysis.symbols.functions[functions.front().function];
    const std::string source = short_source(analysis.symbols, function.file, function.line);
    return Note{fmt::format("The hottest function is {}, with {} of the cost. It is in {}{}.",
                            shorten_name(marked_name(analysis.symbols, functions.front().function), 100),
                            analysis.format_share(functions.front().self),
                            short_module(analysis.profile, function.module),
                            source.empty() ? "" : ", at " + source)};
}

std::optional<Note> no_profiler(const Analysis& analysis) {
    const bool has_no_tool = tool_info(analysis.profile.job.tool).output == ToolOutput::nothing;
    if (!has_no_tool || analysis.summary.wall || analysis.view.by == Grouping::rank) return std::nullopt;
    return Note{"No profiler ran, so there are no costs; mpiprof libs shows what was loaded."};
}

std::string describe_end(const Rank& rank) {
    std::vector<std::string> facts;
    if (rank.spawned_by) facts.emplace_back("spawned");
    if (rank.data != RankData::complete) facts.emplace_back(name_of(rank.data));
    if (rank.signal) facts.push_back(signal_name(*rank.signal));
    if (rank.exit_code.value_or(0) != 0) facts.push_back(fmt::format("exit {}", rank.exit_code.value_or(0)));
    return join(facts, ", ");
}

/// In wall time where all ranks have that, and else in the metric.
void add_activity(TableOf<RankCost>& table, const Analysis& analysis, const std::string& label,
                  const ActivityInfo& activity) {
    const bool is_timed = analysis.summary.wall.has_value();
    table.add({"", label, is_timed ? Unit::nanoseconds : analysis.cost_unit}, [=](const RankCost& row) {
        const std::optional<Split>& split = is_timed ? row.wall : row.cost;
        return split ? Json(activity.part(*split)) : Json();
    });
}

TableOf<RankCost> rank_table(const Analysis& analysis) {
    const Summary& summary = analysis.summary;
    TableOf<RankCost> table{"ranks", summary.ranks};
    const auto fact = [&](auto get) {
        return [&ranks = analysis.profile.ranks, get](const RankCost& row) {
            return std::invoke(get, ranks[row.rank]);
        };
    };
    const auto part = [](std::optional<Split> RankCost::*split, Cost Split::*field) {
        return [=](const RankCost& row) { return row.*split ? Json((*(row.*split)).*field) : Json(); };
    };
    table.add({"rank", "rank", Unit::rank}, fact(&Rank::number));
    table.add({.key = "host", .label = "host", .unit = Unit::text, .dispensable = 2},
              fact([](const Rank& rank) { return or_null(rank.host); }));
    table.add({.key = "total",
               .label = summary.metric ? analysis.metric.name : "cost",
               .unit = analysis.cost_unit,
               .dispensable = summary.wall ? 3 : 0},
              [](const RankCost& row) {
                  return row.cost ? Cell{row.cost->total} : Cell{nullptr, "-"};
              });
    table.add({.key = "wall_ns", .label = "wall", .unit = Unit::nanoseconds, .dispensable = 1},
              fact(&Rank::wall_ns));
    const Split& whole = summary.wall ? *summary.wall : summary.cost;
    for (const ActivityInfo& activity : activities) {
        if (whole.compute() != whole.total && (activity.part(whole) != 0 || &activity == activities.data()))
            add_activity(table, analysis, activity.label, activity);
    }
    table.add(
        {"unsampled_ns", "unsampled", Unit::nanoseconds, "The share of the wall time that has no samples"},
        [&](const RankCost& row) {
            const auto share = unsampled_share(analysis.profile, row);
            return Cell{or_null(row.unsampled_ns), share ? format_percent(*share, 1) : ""};
        });
    table.add({"", "end"}, fact(describe_end));
    table.add({"data"}, fact([](const Rank& rank) { return name_of(rank.data); }));
    table.add({"exit_code", "", Unit::id}, fact(&Rank::exit_code));
    table.add({"signal"},
              fact([](const Rank& rank) { return rank.signal ? Json(signal_name(*rank.signal)) : Json(); }));
    table.add({"mpi", "", analysis.cost_unit}, part(&RankCost::cost, &Split::mpi));
    table.add({"startup", "", analysis.cost_unit}, part(&RankCost::cost, &Split::startup));
    table.add({"openmp_wait", "", analysis.cost_unit}, part(&RankCost::cost, &Split::openmp_wait));
    table.add({"mpi_wall_ns", "", Unit::nanoseconds}, part(&RankCost::wall, &Split::mpi));
    table.add({"startup_wall_ns", "", Unit::nanoseconds}, part(&RankCost::wall, &Split::startup));
    table.add({"lost_samples", "", Unit::count}, fact(&Rank::lost_samples));
    table.add({"spawned_by", "", Unit::id}, fact(&Rank::spawned_by));
    table.csv_columns =
        "rank,host,data,exit_code,signal,wall_ns,unsampled_ns,total,mpi,startup,openmp_wait,mpi_wall_ns,startup_wall_ns";
    return table;
}

bool is_measured(const RankCost& rank) {
    return rank.cost || rank.wall;
}

bool ranks_differ(const Summary& summary) {
    constexpr double notable_gap = 0.15;  // of a rank's whole run
    Cost least = INT64_MAX;
    Cost most = 0;
    Cost longest = 0;
    for (const RankCost& rank : summary.ranks) {
        if (!is_measured(rank)) continue;
        const Split split = summary.split_of(rank);
        least = std::min(least, split.compute());
        most = std::max(most, split.compute());
        longest = std::max(longest, split.total);
    }
    return static_cast<double>(most - least) > notable_gap * static_cast<double>(longest);
}

/// All of a few ranks; of many, those that compute most and least.
void choose_extreme_ranks(TableOf<RankCost>& table, const Summary& summary) {
    std::vector<std::size_t>& rows = table.choose_rows(is_measured);
    if (rows.size() <= most_rank_rows) return;
    std::ranges::stable_sort(rows, std::greater{},
                             [&](std::size_t row) { return summary.split_of(summary.ranks[row]).compute(); });
    table.footnotes = {
        fmt::format("These ranks compute the most and the least; --by=rank also shows the {} between them.",
                    count_of(rows.size() - most_rank_rows, "rank"))};
    rows.erase(rows.begin() + most_rank_rows / 2, rows.end() - most_rank_rows / 2);
}

bool shows_overview(const View& view) {
    return view.needs_tree() || (view.by != Grouping::module && view.by != Grouping::thread);
}

}  // namespace

Section time_section(const Analysis& analysis) {
    Section section{.key = "time", .title = "Where the time went", .opens_report = true};
    if (analysis.has_costs() && !shows_overview(analysis.view)) return section;
    for (const auto& note :
         {wall_time(analysis, false), untimed_calls(analysis), spawned_ranks(analysis), cost_split(analysis),
          miss_rates(analysis), hottest_function(analysis), no_profiler(analysis)}) {
        if (note) section.blocks.emplace_back(*note);
    }
    return section;
}

Section rank_section(const Analysis& analysis) {
    const View& view = analysis.view;
    TableOf<RankCost> table = rank_table(analysis);
    table.is_main = view.shows(Grouping::rank);
    if (table.is_main) {
        table.usual_rows = view.explore ? most_rank_rows : 0;
        table.noun = "rank";
    } else if (analysis.has_costs() && shows_overview(view) && ranks_differ(analysis.summary)) {
        choose_extreme_ranks(table, analysis.summary);
    } else {
        table.widget = Widget::hidden;
    }
    return {.key = "ranks", .title = "Ranks", .blocks = {table}};
}

Section heat_section(const Analysis& analysis) {
    const Summary& summary = analysis.summary;
    if (!analysis.view.explore || summary.ranks.size() < 2 || (!analysis.has_costs() && !summary.wall))
        return {};
    TableOf<RankCost> table{"", summary.ranks};
    table.in_json = false;
    table.widget = Widget::heat_map;
    table.add({"", "rank", Unit::rank},
              [&](const RankCost& row) { return analysis.profile.ranks[row.rank].number; });
    for (const ActivityInfo& activity : activities)
        add_activity(table, analysis, std::string{activity.name} + (summary.wall ? " (wall time)" : ""),
                     activity);
    for (const FunctionCost& cost : summary.functions) {
        if (cost.self_by_rank.empty() || cost.self < summary.cost.compute() / 200) break;
        table.add_column({"", marked_name(analysis.symbols, cost.function), analysis.cost_unit},
                         [&cost](std::size_t row) { return cost.self_by_rank[row]; });
    }
    return {.key = "balance", .title = "Ranks × functions", .blocks = {table}};
}

}  // namespace mpiprof

// Where the time went: of the whole job, of each rank, and of each rank in the hottest functions.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "resolver/analysis/placement/rank_columns.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/import/run/watch_kinds.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_rank_rows = 8;

/// People are not shown a part of the time that is smaller.
constexpr double least_shown_share = 0.005;

/// One part of the division that the report shows: of the wall time, or else of the metric.
struct ShownPart {
    std::string key;
    std::string name;
    std::string label;  ///< of a column
    std::function<std::optional<Cost>(const RankCost&)> of;
};

ShownPart part_of_wall(const WallPart& part) {
    return {part.key, part.name, part.label, [ns = part.ns](const RankCost& rank) {
                return rank.wall ? std::optional{(*rank.wall).*ns} : std::nullopt;
            }};
}

/// Where only the MPI calls were timed, nothing says that the time between them is computing.
std::vector<ShownPart> parts_of_wall(const Summary& summary) {
    std::vector<ShownPart> parts;
    if (!summary.is_watched) {
        parts.push_back({"compute", "outside MPI", "outside MPI", [](const RankCost& rank) {
                             return rank.wall ? std::optional{rank.wall->outside_mpi()} : std::nullopt;
                         }});
    }
    for (const WallPart& part : wall_parts) {
        if (summary.is_watched || part.ns == &WallTime::mpi || part.ns == &WallTime::startup)
            parts.push_back(part_of_wall(part));
    }
    return parts;
}

bool is_time(const Metric& metric) {
    return metric.unit == "ns" || metric.unit == "samples";
}

std::vector<ShownPart> parts_of_cost(const Metric& metric) {
    const auto of = [](auto get) {
        return [get](const RankCost& rank) {
            return rank.cost ? std::optional{std::invoke(get, *rank.cost)} : std::nullopt;
        };
    };
    const char* const own = is_time(metric) ? "compute" : "the program";
    return {{"compute", own, own, of(&Split::compute)},
            {"mpi", "MPI", "MPI", of(&Split::mpi)},
            {"openmp_wait", is_time(metric) ? "OpenMP waiting" : "OpenMP", "OpenMP", of(&Split::openmp_wait)},
            {"startup", "start-up", "start-up", of(&Split::startup)}};
}

/// What the ranks are compared by.
std::vector<ShownPart> parts_of_ranks(const Analysis& analysis) {
    return analysis.summary.wall ? parts_of_wall(analysis.summary) : parts_of_cost(analysis.metric);
}

/// The first part, and all others that are not tiny.
std::vector<Note::Part> shares_of(const std::vector<ShownPart>& parts, const std::vector<RankCost>& ranks) {
    std::vector<Note::Part> shares;
    double whole = 0;
    for (const ShownPart& part : parts) {
        double sum = 0;
        for (const RankCost& rank : ranks) sum += static_cast<double>(part.of(rank).value_or(0));
        shares.push_back({part.key, part.name, sum});
        whole += sum;
    }
    for (Note::Part& share : shares) share.share /= std::max(whole, 1.0);
    std::erase_if(shares, [first = parts.front().key](const Note::Part& share) {
        return share.share < least_shown_share && share.key != first;
    });
    return shares;
}

/// "4 ranks ran for 62 s: compute 55%, MPI 41%": of the ranks of MPI_COMM_WORLD, or of the spawned ones.
std::optional<Note> wall_time(const Analysis& analysis, bool spawned) {
    std::vector<RankCost> ranks;
    std::int64_t longest_ns = 0;
    for (const RankCost& row : analysis.summary.ranks) {
        if (!row.wall || analysis.profile.ranks[row.rank].spawned_by.has_value() != spawned) continue;
        ranks.push_back(row);
        longest_ns = std::max(longest_ns, row.wall->total());
    }
    if (!analysis.summary.wall || ranks.empty()) return std::nullopt;
    return Note{.text = count_of(ranks.size(), "rank") + " ran for " + format_duration(longest_ns) +
                        (analysis.job->is_cut ? " in this window" : ""),
                .parts = shares_of(parts_of_wall(analysis.summary), ranks)};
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

/// Beside the wall time, a division of the CPU time would only be a second answer to the same question.
std::optional<Note> cost_split(const Analysis& analysis) {
    const Metric& metric = analysis.metric;
    if (!analysis.has_costs() || (analysis.summary.wall && is_time(metric))) return std::nullopt;
    const Note note{.text = is_time(metric) ? "CPU time" : "The shares of " + metric.name,
                    .parts = shares_of(parts_of_cost(metric), analysis.summary.ranks),
                    .remark = analysis.summary.wall ? "" : describe_unsampled_time(analysis)};
    const bool says_something = analysis.view.explore || note.parts.size() > 1 || !note.remark.empty();
    return says_something ? std::optional{note} : std::nullopt;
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

/// A column for each part that is more than tiny on some rank. None where there is only one.
void add_parts(TableOf<RankCost>& table, const Analysis& analysis, std::string ShownPart::*title) {
    const Summary& summary = analysis.summary;
    std::vector<ShownPart> parts = parts_of_ranks(analysis);
    std::erase_if(parts, [&](const ShownPart& part) {
        return part.key != "compute" && std::ranges::none_of(summary.ranks, [&](const RankCost& rank) {
                   return static_cast<double>(part.of(rank).value_or(0)) >
                          least_shown_share * static_cast<double>(summary.total_of(rank));
               });
    });
    if (parts.size() == 1 && table.widget != Widget::heat_map) return;
    for (const ShownPart& part : parts)
        table.add({"", part.*title, summary.wall ? Unit::nanoseconds : analysis.cost_unit}, part.of);
}

/// Of a rank that was not watched, nothing is known about the time outside MPI.
Json known_part(const RankCost& rank, const WallPart& part) {
    if (!rank.wall) return {};
    if (rank.is_watched || part.ns == &WallTime::mpi || part.ns == &WallTime::startup)
        return (*rank.wall).*part.ns;
    return part.ns == &WallTime::unmeasured ? Json(rank.wall->outside_mpi()) : Json();
}

Json time_record(const RankCost& rank) {
    Json record;
    for (const WallPart& part : wall_parts) record[part.key] = known_part(rank, part);
    return rank.wall ? record : Json();
}

/// The same as the ranks' `time`, in columns that CSV can hold.
DataTable wall_time_table(const Analysis& analysis) {
    TableOf<RankCost> table{"wall_times", analysis.summary.ranks};
    table.in_json = false;
    table.widget = Widget::hidden;
    table.add({"rank", "", Unit::rank},
              [&](const RankCost& row) { return analysis.profile.ranks[row.rank].number; });
    for (const WallPart& part : wall_parts)
        table.add({part.key, "", Unit::nanoseconds},
                  [&](const RankCost& row) { return known_part(row, part); });
    return table;
}

TableOf<RankCost> rank_table(const Analysis& analysis) {
    const Summary& summary = analysis.summary;
    TableOf<RankCost> table{"ranks", summary.ranks};
    const auto fact = [&](auto get) {
        return [&ranks = analysis.profile.ranks, get](const RankCost& row) {
            return std::invoke(get, ranks[row.rank]);
        };
    };
    const auto cost = [](Cost Split::*field) {
        return [=](const RankCost& row) { return row.cost ? Json((*row.cost).*field) : Json(); };
    };
    const auto timed = [](std::int64_t WallTime::*field) {
        return [=](const RankCost& row) {
            return row.wall && row.is_mpi_timed ? Json((*row.wall).*field) : Json();
        };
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
    add_parts(table, analysis, &ShownPart::label);
    table.add({"time", "", Unit::nested}, time_record);
    table.add({"unsampled_ns", summary.is_watched ? "" : "unsampled", Unit::nanoseconds,
               "The share of the wall time that has no samples"},
              [&](const RankCost& row) {
                  const auto share = unsampled_share(analysis.profile, row);
                  return Cell{or_null(row.unsampled_ns), share ? format_percent(*share, 1) : ""};
              });
    table.add({"", "end"}, fact(describe_end));
    table.add({"data"}, fact([](const Rank& rank) { return name_of(rank.data); }));
    table.add({"exit_code", "", Unit::id}, fact(&Rank::exit_code));
    table.add({"signal"},
              fact([](const Rank& rank) { return rank.signal ? Json(signal_name(*rank.signal)) : Json(); }));
    table.add({"mpi", "", analysis.cost_unit}, cost(&Split::mpi));
    table.add({"startup", "", analysis.cost_unit}, cost(&Split::startup));
    table.add({"openmp_wait", "", analysis.cost_unit}, cost(&Split::openmp_wait));
    table.add({"mpi_wall_ns", "", Unit::nanoseconds}, timed(&WallTime::mpi));
    table.add({"startup_wall_ns", "", Unit::nanoseconds}, timed(&WallTime::startup));
    table.add({"lost_samples", "", Unit::count}, fact(&Rank::lost_samples));
    table.add({"spawned_by", "", Unit::id}, fact(&Rank::spawned_by));
    for (const auto& [key, bytes] : {std::pair{"read_bytes", &FileTraffic::read_bytes},
                                     {"written_bytes", &FileTraffic::written_bytes}}) {
        table.add({key, "", Unit::bytes}, fact([bytes = bytes](const Rank& rank) {
                      const std::optional<FileTraffic> traffic =
                          watch_of(rank).value_or(WatchRecord{}).traffic;
                      return traffic ? Json((*traffic).*bytes) : Json();
                  }));
    }
    add_resource_columns(table, analysis);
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
        least = std::min(least, summary.compute_of(rank));
        most = std::max(most, summary.compute_of(rank));
        longest = std::max(longest, summary.total_of(rank));
    }
    return static_cast<double>(most - least) > notable_gap * static_cast<double>(longest);
}

/// All of a few ranks; of many, those that compute most and least.
void choose_extreme_ranks(TableOf<RankCost>& table, const Summary& summary) {
    std::vector<std::size_t>& rows = table.choose_rows(is_measured);
    if (rows.size() <= most_rank_rows) return;
    std::ranges::stable_sort(rows, std::greater{},
                             [&](std::size_t row) { return summary.compute_of(summary.ranks[row]); });
    table.footnotes = {
        fmt::format("These ranks compute the most and the least; --by=rank also shows the {} between them.",
                    count_of(rows.size() - most_rank_rows, "rank"))};
    rows.erase(rows.begin() + most_rank_rows / 2, rows.end() - most_rank_rows / 2);
}

bool shows_overview(const View& view) {
    return view.needs_tree() ||
           (view.by != Grouping::module && view.by != Grouping::thread && view.by != Grouping::peer);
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
    } else if (analysis.has_costs() && shows_overview(view) && !view.callers &&
               ranks_differ(analysis.summary)) {
        choose_extreme_ranks(table, analysis.summary);
    } else {
        table.widget = Widget::hidden;
    }
    return {.key = "ranks", .title = "Ranks", .blocks = {table, wall_time_table(analysis)}};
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
    add_parts(table, analysis, &ShownPart::name);
    for (const FunctionCost& cost : summary.functions) {
        if (cost.self_by_rank.empty() || cost.self < summary.cost.compute() / 200) break;
        table.add_column({"", marked_name(analysis.symbols, cost.function), analysis.cost_unit},
                         [&cost](std::size_t row) { return cost.self_by_rank[row]; });
    }
    return {.key = "balance", .title = "Ranks × functions", .blocks = {table}};
}

}  // namespace mpiprof

// The time in MPI calls, by function and by the place that calls it.
#include <algorithm>

#include "resolver/analysis/code_columns.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/report/wording.hpp"

namespace mpiprof {
namespace {

struct SiteRow {
    const MpiCall* call;
    const MpiSite* site;
    double weight;  ///< its share of the job
};

/// Without start-up and without those that cost next to nothing; the most expensive first.
std::vector<SiteRow> expensive_sites(const Summary& summary) {
    constexpr double least_weight = 0.0005;
    std::vector<SiteRow> rows;
    for (const MpiCall& call : summary.mpi_calls) {
        for (const MpiSite& site : call.sites) {
            // A call that is not timed is measured by its samples.
            const auto& [cost, calls, wall_ns] = site.amounts;
            const bool timed = summary.wall && wall_ns;
            const Cost whole = timed ? summary.wall->total() : summary.cost.total;
            const double weight =
                whole > 0 ? static_cast<double>(timed ? *wall_ns : cost) / static_cast<double>(whole) : 0;
            if (!call.is_startup && weight >= least_weight) rows.push_back({&call, &site, weight});
        }
    }
    std::ranges::stable_sort(rows, std::greater{}, &SiteRow::weight);
    return rows;
}

void add_amount_columns(DataTable& table, const Analysis& analysis,
                        const std::function<MpiAmounts(std::size_t)>& amounts) {
    const std::optional<WallTime>& wall = analysis.summary.wall;
    const auto ranks = std::ranges::count_if(analysis.summary.ranks,
                                             [](const RankCost& rank) { return rank.cost || rank.wall; });
    table.add_column({"wall_ns", wall ? "wall" : "", Unit::share, "The share of all ranks' wall time",
                      static_cast<double>(wall.value_or(WallTime{}).total())},
                     [amounts](std::size_t row) { return amounts(row).wall_ns; });
    table.add_column({.label = "per rank",
                      .unit = Unit::nanoseconds,
                      .meaning = "The mean wall time of a rank",
                      .dispensable = 2},
                     [amounts, ranks](std::size_t row) {
                         const std::optional<std::int64_t> wall_ns = amounts(row).wall_ns;
                         return wall_ns && ranks > 0 ? Json(*wall_ns / ranks) : Json();
                     });
    table.add_column(analysis.share_column("total", !analysis.has_costs()     ? ""
                                                    : analysis.metric.sampled ? "samples"
                                                                              : "cost"),
                     [amounts](std::size_t row) { return amounts(row).cost; });
    table.add_column({.key = "calls", .label = "calls", .unit = Unit::count, .dispensable = 1},
                     [amounts](std::size_t row) { return amounts(row).calls; });
}

DataTable call_table(const Analysis& analysis) {
    TableOf<MpiCall> table{"mpi_calls", analysis.summary.mpi_calls};
    table.widget = Widget::hidden;
    table.add({"name"}, &MpiCall::name);
    add_amount_columns(table, analysis, table.of_row(&MpiCall::amounts));
    table.add({"startup"}, &MpiCall::is_startup);
    table.add({"sites", "", Unit::nested}, [&](const MpiCall& call) {
        TableOf<MpiSite> sites{"", call.sites};
        sites.add({"caller"}, [&](const MpiSite& site) {
            return site.caller ? code_record(analysis, *site.caller) : Json();
        });
        add_amount_columns(sites, analysis, sites.of_row(&MpiSite::amounts));
        return sites.records();
    });
    return table;
}

DataTable site_table(const Analysis& analysis) {
    const Symbols& symbols = analysis.symbols;
    TableOf<SiteRow> table{"mpi_sites", expensive_sites(analysis.summary)};
    const auto of_caller = [](auto get) {
        return [get](const SiteRow& row) { return row.site->caller ? get(*row.site->caller) : ""; };
    };
    add_amount_columns(table, analysis, table.of_row([](const SiteRow& row) { return row.site->amounts; }));
    table.add({"name", "MPI call"}, [](const SiteRow& row) { return row.call->name; });
    table.add({"caller", "called from", Unit::function},
              of_caller([&](const Frame& caller) { return symbols.functions[caller.function].name; }));
    table.add({"source", "source", Unit::text}, of_caller([&](const Frame& caller) {
                  return short_source(symbols, caller.file, caller.line);
              }));
    table.add({"mark", "mark"},
              of_caller([&](const Frame& caller) { return trust_mark(symbols, caller.function); }));
    table.in_json = false;
    table.usual_rows = 6;
    const bool is_shown =
        analysis.view.explore || (analysis.view.shows(Grouping::function) && analysis.has_costs());
    table.widget = is_shown ? Widget::table : Widget::hidden;
    return table;
}

}  // namespace

Section mpi_section(const Analysis& analysis) {
    return {.key = "mpi-calls", .title = "MPI calls", .blocks = {call_table(analysis), site_table(analysis)}};
}

}  // namespace mpiprof

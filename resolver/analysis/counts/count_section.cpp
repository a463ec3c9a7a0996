// What was counted: for the job, for each rank, and for each marked region.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "resolver/analysis/counts/counts.hpp"
#include "resolver/analysis/sections.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t usual_counted_ranks = 8;
constexpr std::size_t usual_regions = 40;

/// The tables' cells keep the counts alive.
using SharedCounts = std::shared_ptr<const Counts>;

struct FigureRow {
    SharedCounts counts;
    const CountedScope* scope;
    const Figure* figure;
    std::size_t rank = 0;  ///< a place in Counts::ranks, where the row is about one
};

std::string_view unit_name(FigureUnit unit) {
    switch (unit) {
        case FigureUnit::nanoseconds: return "ns";
        case FigureUnit::ratio: return "ratio";
        case FigureUnit::share: return "share";
        case FigureUnit::events: break;
    }
    return "events";
}

std::string figure_text(const Figure& figure, double value, Unit of_events) {
    switch (figure.unit) {
        case FigureUnit::nanoseconds: return format_value(value, Unit::nanoseconds);
        case FigureUnit::ratio: return format_value(value, Unit::ratio);
        case FigureUnit::share: return fmt::format("{:.2f}%", 100 * value);
        case FigureUnit::events: break;
    }
    return format_value(of_events == Unit::count ? std::round(value) : value, of_events);
}

/// One of the figure's values, marked where it is an estimate.
Cell figure_cell(const Figure& figure, std::optional<double> value, Unit of_events = Unit::amount) {
    if (!value) return {nullptr, figure.unavailable.empty() ? "-" : "unavailable"};
    return {figure.is_ratio() ? Json(*value) : Json(std::llround(*value)),
            (figure.is_multiplexed() ? "~" : "") + figure_text(figure, *value, of_events)};
}

/// How far the repetitions lie below and above their median.
std::string repetition_range(const Figure& figure) {
    const double median = figure.total.value_or(0);
    if (figure.by_repetition.size() < 2 || median == 0) return "";
    const auto [least, most] = std::ranges::minmax(figure.by_repetition);
    return '-' + format_percent(median - least, median) + " +" + format_percent(most - median, median);
}

Column repetitions_column() {
    return {"", "repetitions", Unit::amount,
            "How far the lowest and the highest repetition are from the median"};
}

std::size_t ranks_with(const Figure& figure) {
    return figure.by_rank.size() -
           static_cast<std::size_t>(std::ranges::count(figure.by_rank, std::optional<double>{}));
}

/// What the figure leaves out or estimates.
std::string figure_notes(const Figure& figure) {
    std::vector<std::string> notes;
    if (!figure.total) return "";
    if (ranks_with(figure) < figure.by_rank.size())
        notes.push_back(fmt::format("{} of {}", ranks_with(figure), count_of(figure.by_rank.size(), "rank")));
    if (figure.is_multiplexed() && !figure.is_ratio())
        notes.push_back("scaled from " + format_percent(figure.running, 1));
    if (figure.user_only) notes.emplace_back("user mode");
    return join(notes, ", ");
}

/// Of the program, and then of each region.
std::vector<FigureRow> all_figures(const SharedCounts& counts) {
    std::vector<FigureRow> rows;
    for (const Figure& figure : counts->program.figures) rows.push_back({counts, &counts->program, &figure});
    for (const CountedScope& region : counts->regions) {
        for (const Figure& figure : region.figures) rows.push_back({counts, &region, &figure});
    }
    return rows;
}

auto of_figure(auto get) {
    return [get](const FigureRow& row) { return std::invoke(get, *row.figure); };
}

TableOf<FigureRow> figure_names(std::string_view key, std::vector<FigureRow> rows) {
    TableOf<FigureRow> table{key, std::move(rows)};
    table.widget = Widget::hidden;
    table.add({"name", "event", Unit::text}, of_figure(&Figure::name));
    table.add({"unit"}, of_figure([](const Figure& figure) { return unit_name(figure.unit); }));
    return table;
}

TableOf<FigureRow> figure_table(std::string_view key, std::vector<FigureRow> rows, bool has_many_ranks) {
    TableOf<FigureRow> table = figure_names(key, std::move(rows));
    const auto add_spread = [&](const char* name, int dispensable, double FigureSpread::*field) {
        table.add({.key = name,
                   .label = has_many_ranks ? name : "",
                   .unit = Unit::amount,
                   .dispensable = dispensable},
                  of_figure([=](const Figure& figure) {
                      return figure.spread ? figure_cell(figure, (*figure.spread).*field) : Cell{nullptr};
                  }));
    };
    table.add({"total", "total", Unit::amount},
              of_figure([](const Figure& figure) { return figure_cell(figure, figure.total, Unit::count); }));
    table.add(repetitions_column(), of_figure([](const Figure& figure) {
                  return Cell{nullptr, repetition_range(figure)};
              }));
    add_spread("min", 3, &FigureSpread::min);
    add_spread("mean", 1, &FigureSpread::mean);
    add_spread("max", 2, &FigureSpread::max);
    table.add({.key = "max_rank",
               .label = has_many_ranks ? "rank" : "",
               .unit = Unit::id,
               .meaning = "The rank with the maximum",
               .dispensable = 4},
              of_figure([](const Figure& figure) {
                  return figure.spread ? Json(figure.spread->max_rank) : Json();
              }));
    table.add({.label = "note", .unit = Unit::text, .faint = true}, of_figure(figure_notes));
    table.add({"multiplexed"}, of_figure(&Figure::is_multiplexed));
    table.add({"running", "", Unit::ratio},
              of_figure([](const Figure& figure) { return figure.total ? Json(figure.running) : Json(); }));
    table.add({"overhead", "", Unit::count}, of_figure([](const Figure& figure) {
                  return figure.total && !figure.is_ratio() ? Json(std::llround(figure.overhead)) : Json();
              }));
    table.add({"user_only"}, of_figure(&Figure::user_only));
    table.add({"unavailable"}, of_figure([](const Figure& figure) { return or_null(figure.unavailable); }));
    return table;
}

/// A scope's counters or its ratios, with the value of each rank and of each repetition.
DataTable scope_table(const SharedCounts& counts, const CountedScope& scope, bool of_ratios) {
    std::vector<FigureRow> rows;
    for (const Figure& figure : scope.figures) {
        if (figure.is_ratio() == of_ratios) rows.push_back({counts, &scope, &figure});
    }
    TableOf<FigureRow> table = figure_table(of_ratios ? "ratios" : "counters", std::move(rows), false);
    table.add({"ranks", "", Unit::nested}, [](const FigureRow& row) {
        Json ranks = Json::array();
        for (std::size_t i = 0; i < row.counts->ranks.size(); ++i)
            ranks.push_back({{"rank", row.counts->ranks[i].number},
                             {"value", figure_cell(*row.figure, row.figure->by_rank[i]).value}});
        return ranks;
    });
    table.add({"repetitions", "", Unit::nested}, of_figure([](const Figure& figure) {
                  Json totals = Json::array();
                  for (const double total : figure.by_repetition)
                      totals.push_back(figure_cell(figure, total).value);
                  return totals;
              }));
    return table;
}

std::string region_path(const FigureRow& row) {
    return join(row.scope->path, "/");
}

void explain_figures(DataTable& table, const Counts& counts, const std::vector<FigureRow>& rows) {
    table.caption = counts.repetitions > 1 ? "Medians of " + count_of(counts.repetitions, "repetition") +
                                                 ", with the lowest and the highest"
                                           : "Counts";
    if (counts.ranks.size() > 1)
        table.caption += "; min, mean and max are over ranks, and the total wall time is the longest";
    if (std::ranges::any_of(rows, of_figure(&Figure::is_multiplexed))) {
        table.footnotes.emplace_back(
            "~ marks an estimate: the events took turns on the CPU's counters, and were scaled to the whole time. "
            "For exact counts, give fewer events to -e.");
    }
    if (std::ranges::any_of(rows, of_figure(&Figure::user_only))) {
        table.footnotes.emplace_back(
            "User mode: what the kernel did for the program is not counted. Root can allow that with kernel.perf_event_paranoid=1.");
    }
}

/// People see the figures of the whole program here.
DataTable count_table(const SharedCounts& counts) {
    const std::vector<FigureRow> rows = all_figures(counts);
    TableOf<FigureRow> table = figure_table("counts", rows, counts->ranks.size() > 1);
    const auto extreme = [](auto pick) {
        return of_figure([=](const Figure& figure) {
            return figure.total ? figure_cell(figure, pick(figure.by_repetition)) : Cell{nullptr};
        });
    };
    table.add({"region"}, region_path);
    table.add({"calls"},
              [](const FigureRow& row) { return row.scope->path.empty() ? Json() : Json(row.scope->calls); });
    table.add({"repetitions_min"}, extreme(std::ranges::min));
    table.add({"repetitions_max"}, extreme(std::ranges::max));
    table.csv_columns =
        "region,name,unit,calls,total,min,mean,max,max_rank,repetitions_min,repetitions_max,running,user_only,unavailable";
    table.in_json = false;
    table.widget = Widget::table;
    table.choose_rows([](const FigureRow& row) {
        return row.scope->path.empty() && (row.figure->total || !row.figure->is_ratio());
    });
    explain_figures(table, *counts, rows);
    return table;
}

DataTable rank_count_table(const SharedCounts& counts) {
    std::vector<FigureRow> rows;
    for (FigureRow row : all_figures(counts)) {
        for (; row.rank < counts->ranks.size(); ++row.rank) rows.push_back(row);
    }
    TableOf<FigureRow> table = figure_names("rank_counts", std::move(rows));
    table.add({"region"}, region_path);
    table.add({"rank"}, [](const FigureRow& row) { return row.counts->ranks[row.rank].number; });
    table.add({"host"}, [](const FigureRow& row) { return row.counts->ranks[row.rank].host; });
    table.add({"complete"}, [](const FigureRow& row) { return row.counts->ranks[row.rank].is_complete; });
    table.add({"value"},
              [](const FigureRow& row) { return figure_cell(*row.figure, row.figure->by_rank[row.rank]); });
    table.csv_columns = "region,name,unit,rank,host,complete,value";
    table.in_json = false;
    return table;
}

/// The places of the figures that the program or any region has.
std::vector<std::size_t> counted_figures(const Counts& counts) {
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < counts.program.figures.size(); ++i) {
        const auto has_it = [i](const CountedScope& scope) { return scope.figures[i].total.has_value(); };
        if (has_it(counts.program) || std::ranges::any_of(counts.regions, has_it)) places.push_back(i);
    }
    return places;
}

/// A row for each rank, and a column for each figure.
DataTable ranks_by_figures(const SharedCounts& counts, const CountedScope& scope, const View& view) {
    TableOf<CountedRank> table{"", counts->ranks};
    table.add({"", "rank", Unit::rank}, &CountedRank::number);
    table.add({"", "host", Unit::text}, &CountedRank::host);
    table.add_column({"", "data"}, [counts](std::size_t row) {
        return counts->ranks[row].is_complete            ? ""
               : counts->program.figures[0].by_rank[row] ? "partial"
                                                         : "missing";
    });
    for (const std::size_t i : counted_figures(*counts)) {
        table.add_column({"", scope.figures[i].name, Unit::amount},
                         [&figure = scope.figures[i]](std::size_t row) {
                             return figure_cell(figure, figure.by_rank[row]);
                         });
    }
    table.in_json = false;
    table.widget = Widget::wide_table;
    table.usual_rows = view.by == Grouping::rank ? 0 : usual_counted_ranks;
    table.noun = "rank";
    return table;
}

DataTable regions_by_rank(const SharedCounts& counts, const View& view) {
    return {.size = counts->regions.size(),
            .in_json = false,
            .usual_rows = usual_regions,
            .entry = [counts, &view](std::size_t row) {
                const CountedScope& region = counts->regions[row];
                return Entry{"Region " + join(region.path, "/"), {ranks_by_figures(counts, region, view)}};
            }};
}

std::string own_name(const CountedScope& region) {
    return region.path.back().empty() ? "(no name)" : region.path.back();
}

/// Of the regions that a terminal shows by default.
std::vector<std::string> warn_of_short_regions(const Counts& counts) {
    const auto is_mostly_overhead = [](const Figure& figure) {
        return figure.overhead > figure.total.value_or(0);
    };
    std::vector<std::string> names;
    for (const CountedScope& region : counts.regions) {
        if (names.size() < usual_regions && std::ranges::any_of(region.figures, is_mostly_overhead))
            names.push_back(own_name(region));
    }
    if (names.empty()) return {};
    return {"In " + join(names, ", ") +
            ", measuring costs more than the work itself, so the figures are inexact. Mark larger regions."};
}

void add_time_spread(TableOf<const CountedScope*>& table) {
    const auto of_spread = [](auto get) {
        return [get](const CountedScope* region) {
            const auto& spread = region->figures.front().spread;
            return spread && spread->mean > 0 ? Json(get(*spread)) : Json();
        };
    };
    table.add({"", "max/mean", Unit::ratio, "The longest time of a rank, divided by the mean"},
              of_spread([](const FigureSpread& spread) { return spread.max / spread.mean; }));
    table.add({"", "rank", Unit::id, "The rank with the longest time"},
              of_spread([](const FigureSpread& spread) { return spread.max_rank; }));
}

DataTable region_table(const SharedCounts& counts) {
    using Region = const CountedScope*;
    std::vector<Region> regions;
    for (const CountedScope& region : counts->regions) regions.push_back(&region);
    const bool has_many_ranks = counts->ranks.size() > 1;
    const bool has_threads = std::ranges::any_of(
        regions, [](Region region) { return region->threads > ranks_with(region->figures.front()); });

    TableOf<Region> table{"regions", regions};
    table.add({"name", "region", Unit::text}, [](Region region) {
        return Cell{region->path.back(), std::string(2 * (region->path.size() - 1), ' ') + own_name(*region)};
    });
    table.add({"path", "", Unit::nested}, &CountedScope::path);
    table.add({"calls", "calls", Unit::count}, &CountedScope::calls);
    if (has_many_ranks)
        table.add({"", "ranks", Unit::id, "How many ranks entered it"},
                  [](Region region) { return ranks_with(region->figures.front()); });
    table.add({"threads", has_threads ? "threads" : "", Unit::id}, &CountedScope::threads);
    for (const std::size_t i : counted_figures(*counts)) {
        if (std::ranges::none_of(regions,
                                 [i](Region region) { return region->figures[i].total.has_value(); }))
            continue;
        table.add({"", counts->program.figures[i].name, Unit::amount},
                  [i](Region region) { return figure_cell(region->figures[i], region->figures[i].total); });
        if (i > 0) continue;
        table.add(repetitions_column(), [](Region region) {
            return Cell{nullptr, repetition_range(region->figures.front())};
        });
        if (has_many_ranks) add_time_spread(table);
    }
    table.add({"counters", "", Unit::nested},
              [counts](Region region) { return scope_table(counts, *region, false).records(); });
    table.add({"ratios", "", Unit::nested},
              [counts](Region region) { return scope_table(counts, *region, true).records(); });
    table.widget = Widget::wide_table;
    table.caption = "Regions (each includes those inside it; the cost of measuring is subtracted)";
    table.footnotes = warn_of_short_regions(*counts);
    table.usual_rows = usual_regions;
    table.noun = "region";
    return table;
}

}  // namespace

Section count_section(const Analysis& analysis) {
    const View& view = analysis.view;
    const JobDescription& job = analysis.profile.job;
    Section section{.key = "counts", .title = "Counts"};
    std::optional<Counts> found = count_events(analysis.measured, view.ranks, section.warnings);
    if (!found) return section;
    const auto counts = std::make_shared<const Counts>(std::move(*found));
    const bool is_counting_run = tool_info(job.tool).output == ToolOutput::counts;
    const bool has_many_ranks = counts->ranks.size() > 1;
    const bool has_only_regions = !is_counting_run && job.repetitions <= 1;

    DataTable of_job = count_table(counts);
    DataTable of_ranks = rank_count_table(counts);
    (view.by == Grouping::rank ? of_ranks : of_job).is_main = is_counting_run;
    if (counts->ranks.empty() || has_only_regions) of_job.widget = Widget::hidden;
    section.fields["repetitions"] = counts->repetitions;
    section.blocks = {scope_table(counts, counts->program, false), scope_table(counts, counts->program, true),
                      of_job, of_ranks};
    if (has_many_ranks && is_counting_run)
        section.blocks.emplace_back(ranks_by_figures(counts, counts->program, view));
    section.blocks.emplace_back(region_table(counts));
    if (has_many_ranks && view.by == Grouping::rank)
        section.blocks.emplace_back(regions_by_rank(counts, view));
    if (counts->ranks.empty()) {
        section.blocks.emplace_back(Note{"Rank " + view.ranks.text() + " was not counted."});
    } else if (!is_counting_run && !has_only_regions) {
        section.blocks.emplace_back(
            Note{"The rest of this report shows the first repetition. The others are separate runs, in " +
                 shell_quote(job.run_directory + "/repeats") + '.'});
    }
    return section;
}

}  // namespace mpiprof

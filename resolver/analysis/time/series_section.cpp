// Whatever was measured over time: a table for each quantity, with a curve for each process.
#include <algorithm>
#include <map>

#include "resolver/analysis/sections.hpp"
#include "wrappers/rundir/resource_lines.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_curves = 4;

struct Curve {
    RankNumber rank;
    const Series* series;
};

/// Amounts that only grow, such as "time.compute", have a dot in their names. They say little as curves.
bool is_level(const Series& series) {
    return series.name.find('.') == std::string::npos;
}

/// The level stays until the next point, and is unknown outside the series.
Json level_at(const std::vector<SeriesPoint>& points, std::int64_t time) {
    const auto after = std::ranges::upper_bound(points, time, {}, &SeriesPoint::time);
    return after == points.begin() || time > points.back().time ? Json() : Json(after[-1].value);
}

std::int64_t peak_of(const Curve& curve) {
    return std::ranges::max(curve.series->points.unpack(), {}, &SeriesPoint::value).value;
}

/// Of many curves, those that rise highest.
DataTable chart(std::vector<Curve> curves) {
    const Series& first = *curves.front().series;
    const bool has_more = curves.size() > most_curves;
    std::ranges::stable_sort(curves, std::greater{}, peak_of);
    curves.resize(std::min(curves.size(), most_curves));
    std::vector<std::int64_t> times;
    for (const Curve& curve : curves)
        std::ranges::transform(curve.series->points.unpack(), std::back_inserter(times), &SeriesPoint::time);
    std::ranges::sort(times);

    TableOf<std::int64_t> table{"", times};
    table.in_json = false;
    table.widget = Widget::series;
    table.caption = first.name + (has_more ? ", of the processes where it rose highest" : "");
    table.add({"", first.time_unit == "ns" ? "time" : "time, counted in " + first.time_unit,
               unit_of(first.time_unit)},
              std::identity{});
    for (const auto& [rank, series] : curves) {
        table.add({"", "rank " + std::to_string(rank), unit_of(series->unit)},
                  [points = series->points.unpack()](std::int64_t time) { return level_at(points, time); });
    }
    return table;
}

DataTable series_table(const std::vector<Curve>& curves) {
    TableOf<Curve> table{"series", curves};
    table.widget = Widget::hidden;
    table.add({"name"}, [](const Curve& curve) { return curve.series->name; });
    table.add({"unit"}, [](const Curve& curve) { return curve.series->unit; });
    table.add({"time_unit"}, [](const Curve& curve) { return curve.series->time_unit; });
    table.add({"rank", "", Unit::rank}, &Curve::rank);
    table.add({"pid", "", Unit::id}, [](const Curve& curve) { return unless_zero(curve.series->pid); });
    table.add({"points", "", Unit::nested}, [](const Curve& curve) {
        Json points = Json::array();
        for (const auto& [time, value] : curve.series->points.unpack()) points.push_back({time, value});
        return points;
    });
    return table;
}

DataTable point_table(const std::vector<Curve>& curves) {
    using Row = std::pair<Curve, SeriesPoint>;
    std::vector<Row> rows;
    for (const Curve& curve : curves) {
        for (const SeriesPoint& point : curve.series->points.unpack()) rows.emplace_back(curve, point);
    }
    TableOf<Row> table{"series_points", std::move(rows)};
    table.in_json = false;
    table.widget = Widget::hidden;
    table.add({"name"}, [](const Row& row) { return row.first.series->name; });
    table.add({"rank"}, [](const Row& row) { return row.first.rank; });
    table.add({"pid"}, [](const Row& row) { return unless_zero(row.first.series->pid); });
    table.add({"time"}, [](const Row& row) { return row.second.time; });
    table.add({"value"}, [](const Row& row) { return row.second.value; });
    return table;
}

Note describe_peak(const std::vector<Curve>& curves) {
    const Curve highest = std::ranges::max(curves, {}, peak_of);
    return {.text = highest.series->name + " rose highest on rank " + std::to_string(highest.rank) + ", to " +
                    format_value(peak_of(highest), unit_of(highest.series->unit)) +
                    "; the page draws its course",
            .label = "Over time"};
}

}  // namespace

Section series_section(const Analysis& analysis) {
    std::vector<Curve> all;
    std::map<std::string, std::vector<Curve>> by_name;
    for (const RankCost& row : analysis.summary.ranks) {
        const Rank& rank = analysis.profile.ranks[row.rank];
        for (const Series& series : rank.series) {
            if (!series.points.empty() && is_level(series))
                by_name[series.name].push_back(all.emplace_back(Curve{rank.number, &series}));
        }
    }
    if (all.empty()) return {};
    Section section{.key = "series", .title = "Over time", .blocks = {series_table(all), point_table(all)}};
    for (const auto& [name, curves] : by_name) {
        if (name == memory_series) continue;  // that has its own line, and its track on the page
        if (analysis.view.explore) {
            section.blocks.emplace_back(chart(curves));
        } else if (analysis.view.shows(Grouping::function)) {
            section.blocks.emplace_back(describe_peak(curves));
        }
    }
    return section;
}

}  // namespace mpiprof

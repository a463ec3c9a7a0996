// --by=time: a row for each slice of the run.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "resolver/analysis/sections.hpp"
#include "resolver/analysis/timeline/over_time.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

/// Slices that make one row.
struct SliceRun {
    std::size_t first = 0;
    std::size_t end = 0;

    std::span<const std::int64_t> of(const SliceValues& values) const {
        return std::span{values}.subspan(first, end - first);
    }
    std::int64_t sum(const SliceValues& values) const {
        const std::span own = of(values);
        return std::accumulate(own.begin(), own.end(), std::int64_t{0});
    }
};

struct SliceData {
    Timeline timeline;
    SliceValues costs;                                  ///< of the metric; empty where that has no times
    std::vector<std::map<FunctionId, Cost>> functions;  ///< their self costs

    std::int64_t whole(SliceRun run) const {
        std::int64_t sum = 0;
        for (const Lane::Part& part : timeline.all.parts) sum += run.sum(part.values);
        return sum;
    }

    /// A perf.data shows only the parts that have samples.
    Json part(SliceRun run, const WallPart& wanted) const {
        const auto found = std::ranges::find(timeline.all.parts, wanted.key, &Lane::Part::key);
        if (found != timeline.all.parts.end()) return run.sum(found->values);
        const bool has_samples = wanted.ns == &WallTime::compute || wanted.ns == &WallTime::mpi ||
                                 wanted.ns == &WallTime::openmp_wait || wanted.ns == &WallTime::startup;
        return timeline.is_wall_time || has_samples ? Json(0) : Json();
    }

    std::pair<FunctionId, Cost> hottest(SliceRun run) const {
        std::map<FunctionId, Cost> sums;
        for (std::size_t slice = run.first; slice < std::min(run.end, functions.size()); ++slice) {
            for (const auto& [function, cost] : functions[slice]) sums[function] += cost;
        }
        const auto most = std::ranges::max_element(sums, {}, [](const auto& sum) { return sum.second; });
        if (most == sums.end()) return {};
        return *most;
    }
};
using SharedSlices = std::shared_ptr<const SliceData>;

SharedSlices read_slices(const Analysis& analysis, const TimeAxis& axis) {
    SliceData data{make_timeline(analysis)};
    if (!has_sliced_metric(analysis)) return std::make_shared<const SliceData>(std::move(data));
    const Profile& profile = analysis.profile;
    const Subject subject{profile, analysis.symbols, analysis.view, {}, analysis.summary.roles};
    const Table<StackNode, Activity> activities = activities_of_stacks(analysis);
    data.costs.resize(axis.size());
    data.functions.resize(axis.size());
    for (const RankCost& row : analysis.summary.ranks) {
        axis.for_each_cost(profile, profile.ranks[row.rank], [&](std::size_t slice, const TimedCost& cost) {
            if (cost.origin.metric != analysis.summary.metric) return;
            data.costs[slice] += cost.cost;
            if (!analysis.view.fold || activities[cost.stack] == Activity::compute)
                data.functions[slice][subject.frames(profile.stacks[cost.stack].location).front().function] +=
                    cost.cost;
        });
    }
    return std::make_shared<const SliceData>(std::move(data));
}

std::vector<SliceRun> runs_of_slices(std::size_t slices, std::size_t length) {
    std::vector<SliceRun> runs;
    for (std::size_t first = 0; first < slices; first += length)
        runs.push_back({first, std::min(first + length, slices)});
    return runs;
}

const Track* find_track(const Timeline& timeline, std::string_view key) {
    const auto found = std::ranges::find_if(timeline.tracks, [&](const Track& track) {
        return track.kind != Track::Kind::region && track.key == key;
    });
    return found != timeline.tracks.end() ? &*found : nullptr;
}

/// JSON has the parts of the time in an object, and CSV in columns.
DataTable slice_records(const Analysis& analysis, const SharedSlices& data, bool for_json) {
    const Timeline& timeline = data->timeline;
    TableOf<SliceRun> table{for_json ? "timeline" : "slices",
                            runs_of_slices(timeline.edges_ns.size() - 1, 1)};
    table.widget = Widget::hidden;
    table.in_json = for_json;
    table.is_main = !for_json;
    table.add({"start_ns"}, [data](SliceRun run) { return data->timeline.edges_ns[run.first]; });
    table.add({"end_ns"}, [data](SliceRun run) { return data->timeline.edges_ns[run.end]; });
    if (for_json) {
        table.add({"time", "", Unit::nested}, [data](SliceRun run) {
            Json record;
            for (const WallPart& part : wall_parts) record[part.key] = data->part(run, part);
            return data->timeline.unit == Unit::nanoseconds ? record : Json();
        });
    } else {
        for (const WallPart& part : wall_parts)
            table.add({part.key}, [data, &part](SliceRun run) { return data->part(run, part); });
    }
    const auto add_track = [&](const char* key, std::string_view track_key, SliceValues Track::*values) {
        table.add({key}, [data, track = find_track(timeline, track_key), values](SliceRun run) {
            return track != nullptr ? Json(run.sum(track->*values)) : Json();
        });
    };
    add_track("rss_bytes", "rss_bytes", &Track::sum);
    add_track("largest_rss_bytes", "rss_bytes", &Track::highest);
    for (const char* key : {"read_bytes", "written_bytes", "mpi_calls", "messages", "bytes_sent"})
        add_track(key, key, &Track::sum);
    table.add({"regions", "", Unit::nested}, [data](SliceRun run) {
        Json regions = Json::object();
        for (const Track& track : data->timeline.tracks) {
            if (track.kind == Track::Kind::region) regions[track.key] = run.sum(track.sum);
        }
        return regions;
    });
    table.add({"total"},
              [data](SliceRun run) { return data->costs.empty() ? Json() : Json(run.sum(data->costs)); });
    table.add({"function"}, [data, &analysis](SliceRun run) {
        const FunctionId function = data->hottest(run).first;
        return function ? Json(marked_name(analysis.symbols, function)) : Json();
    });
    return table;
}

std::string whole_percent(std::int64_t part, std::int64_t whole) {
    if (part == 0 || whole <= 0) return "";
    return fmt::format("{:.0f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

void add_part_columns(TableOf<SliceRun>& table, const std::vector<SliceRun>& runs, const SharedSlices& data) {
    for (const Lane::Part& part : data->timeline.all.parts) {
        const auto is_notable = [&](SliceRun run) { return run.sum(part.values) * 50 > data->whole(run); };
        if (std::ranges::none_of(runs, is_notable)) continue;
        const char* const label =
            std::ranges::find(wall_parts, std::string_view{part.key}, &WallPart::key)->label;
        table.add({"", label, Unit::ratio}, [data, &part](SliceRun run) {
            return Cell{run.sum(part.values), whole_percent(run.sum(part.values), data->whole(run))};
        });
    }
}

void add_track_columns(TableOf<SliceRun>& table, const SharedSlices& data) {
    for (const Track& track : data->timeline.tracks) {
        if (track.kind == Track::Kind::level) {
            table.add({.label = track.label,
                       .unit = track.unit,
                       .meaning = "Of the largest rank",
                       .dispensable = 1},
                      [data, &track](SliceRun run) { return std::ranges::max(run.of(track.highest)); });
        } else if (track.kind == Track::Kind::amount && track.key != "messages") {
            const int dispensable = track.key == "written_bytes" ? 2 : track.key == "mpi_calls" ? 4 : 3;
            table.add({.label = track.label, .unit = track.unit, .dispensable = dispensable},
                      [data, &track](SliceRun run) { return unless_zero(run.sum(track.sum)); });
        }
    }
    table.add({.label = "region", .unit = Unit::text, .dispensable = 1}, [data](SliceRun run) {
        std::pair<std::int64_t, std::string> longest;
        for (const Track& track : data->timeline.tracks) {
            // A region inside another comes after it, and says more.
            if (track.kind == Track::Kind::region && 2 * run.sum(track.sum) > longest.first)
                longest = {std::max(longest.first, run.sum(track.sum)), track.key};
        }
        return or_null(longest.second);
    });
}

DataTable slices_for_people(const Analysis& analysis, const SharedSlices& data, const TimeAxis& axis) {
    const std::size_t rows =
        analysis.view.time_rows != 0 ? std::min(analysis.view.time_rows, axis.size()) : axis.size();
    const std::size_t length = (axis.size() + rows - 1) / rows;
    const std::vector<SliceRun> runs = runs_of_slices(axis.size(), length);
    TableOf<SliceRun> table{"", runs};
    table.in_json = false;
    for (const auto& [label, edge] : {std::pair{"from", &SliceRun::first}, {"to", &SliceRun::end}}) {
        table.add({"", label, Unit::nanoseconds}, [&axis, edge = edge](SliceRun run) {
            const std::int64_t time_ns = axis.edges_ns()[run.*edge];
            return Cell{time_ns, format_seconds(time_ns, axis.slice_ns())};
        });
    }
    if (!data->timeline.is_wall_time)
        table.add({"", analysis.metric.name, analysis.cost_unit},
                  [data](SliceRun run) { return data->whole(run); });
    add_part_columns(table, runs, data);
    add_track_columns(table, data);
    table.add({"", "self", Unit::ratio, "The hottest function's share of the row's cost"},
              [data](SliceRun run) {
                  const Cost cost = data->hottest(run).second;
                  return Cell{cost, cost == 0 ? "" : whole_percent(cost, run.sum(data->costs))};
              });
    table.add({"", "hottest function", Unit::function}, [data, &analysis](SliceRun run) {
        const FunctionId function = data->hottest(run).first;
        return function ? Json(marked_name(analysis.symbols, function)) : Json();
    });
    table.caption = std::string{"Seconds since the job's start, and the shares of "} +
                    (data->timeline.is_wall_time ? "the wall time" : analysis.metric.name);
    const std::string slices = format_duration(axis.slice_ns());
    table.footnotes = {(length == 1
                            ? "A row is one slice of " + slices + '.'
                            : fmt::format("A row is {} slices of {}; --top=0 shows each.", length, slices)) +
                       (data->costs.empty() ? "" : " --time=FROM:TO limits any view to a part of the run.")};
    return table;
}

}  // namespace

Section slice_section(const Analysis& analysis) {
    if (!analysis.view.needs(Grouping::time)) return {};
    const std::optional<TimeAxis>& axis = analysis.job->axis;
    if (!axis || !(analysis.summary.is_watched || has_sliced_metric(analysis)))
        throw no_times_error(analysis.profile, "--by=time");
    const SharedSlices data = read_slices(analysis, *axis);
    return {.key = "slices",
            .title = "The run in slices",
            .blocks = {slice_records(analysis, data, true), slice_records(analysis, data, false),
                       slices_for_people(analysis, data, *axis)}};
}

}  // namespace mpiprof

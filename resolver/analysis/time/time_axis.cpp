#include "resolver/analysis/time/time_axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/measured_record.hpp"
#include "wrappers/rundir/tool_table.hpp"
#include "wrappers/rundir/watch_record.hpp"

namespace mpiprof {
namespace {

/// Two years. Only damaged data has later times.
constexpr std::int64_t longest_run_ns = std::int64_t{1} << 56;

std::int64_t plausible_ns(std::int64_t ns) {
    return std::clamp<std::int64_t>(ns, 0, longest_run_ns);
}

/// What a rank has recorded over time. Both are 0 where that is nothing.
struct RankExtent {
    std::int64_t length_ns = 0;
    std::int64_t slice_ns = 0;
};

RankExtent extent_of(const Rank& rank) {
    RankExtent extent;
    const auto include = [&](std::int64_t end_ns, std::int64_t slice_ns) {
        extent = {std::max(extent.length_ns, plausible_ns(end_ns)),
                  std::max(extent.slice_ns, plausible_ns(slice_ns))};
    };
    for (const SlicedCosts& sliced : rank.sliced_costs)
        include(plausible_ns(sliced.end_ns) + 1, sliced.slice_ns);
    const auto watched = std::ranges::find_if(rank.series, [](const Series& series) {
        return series.name.starts_with(series_names::time_prefix) && !series.points.empty();
    });
    if (watched != rank.series.end()) {
        const std::vector<SeriesPoint> points = watched->points.unpack();
        const std::int64_t end_ns = plausible_ns(points.back().time);
        include(end_ns, points.size() > 1 ? end_ns - plausible_ns(points.end()[-2].time) : 1);
    }
    if (extent.slice_ns > 0 && rank.started_ns > 0 && rank.ended_ns > rank.started_ns)
        extent.length_ns = plausible_ns(rank.ended_ns - rank.started_ns);
    return extent;
}

}  // namespace

std::optional<TimeAxis> TimeAxis::of(const Profile& profile) {
    TimeAxis axis;
    std::vector<std::pair<const Rank*, std::int64_t>> lengths;
    std::int64_t first_start_ns = INT64_MAX;
    std::int64_t last_start_ns = 0;
    std::int64_t first_end_ns = INT64_MAX;
    for (const Rank& rank : profile.ranks) {
        const auto [length_ns, slice_ns] = extent_of(rank);
        if (slice_ns == 0) continue;
        lengths.emplace_back(&rank, length_ns);
        axis.slice_ns_ = std::max(axis.slice_ns_, slice_ns);
        first_start_ns = std::min(first_start_ns, std::max<std::int64_t>(rank.started_ns, 0));
        if (rank.spawned_by) continue;
        last_start_ns = std::max(last_start_ns, rank.started_ns);
        if (rank.ended_ns > 0) first_end_ns = std::min(first_end_ns, rank.ended_ns);
    }
    if (lengths.empty()) return std::nullopt;
    // The ranks of a job run at the same time. If these did not, they are of several runs, or a clock is
    // wrong.
    if (last_start_ns < first_end_ns) axis.job_start_ns_ = first_start_ns;

    axis.run_ns_ = 1;
    for (const auto& [rank, length_ns] : lengths)
        axis.run_ns_ = std::max(axis.run_ns_, axis.start_of(*rank) + length_ns);
    for (;; axis.slice_ns_ *= 2) {
        // A sliver at either end joins its neighbour.
        const std::int64_t sliver_ns = axis.slice_ns_ / 4;
        std::int64_t edge_ns = axis.slice_ns_ - axis.job_start_ns_ % axis.slice_ns_;
        if (edge_ns < sliver_ns) edge_ns += axis.slice_ns_;
        axis.grid_start_ns_ = edge_ns - axis.slice_ns_;
        axis.edges_ns_ = {0};
        for (; edge_ns < axis.run_ns_ - sliver_ns && axis.size() < most_slices; edge_ns += axis.slice_ns_)
            axis.edges_ns_.push_back(edge_ns);
        axis.edges_ns_.push_back(axis.run_ns_);
        if (axis.size() <= most_slices) return axis;
    }
}

TimeAxis TimeAxis::cut_to(TimeRange range) const {
    if (range.from_ns >= run_ns_) {
        throw usage_error("--time begins after the end of the run, which lasted " + format_duration(run_ns_),
                          "times are seconds since the job's start; --by=time shows the run in slices");
    }
    std::size_t first = edge_near(range.from_ns);
    std::size_t last = edge_near(range.to_ns);
    if (first == last) {
        first = slice_at(range.from_ns / 2 + std::min(range.to_ns, run_ns_) / 2).value_or(0);
        last = first + 1;
    }
    TimeAxis part = *this;
    part.edges_ns_.resize(last + 1);
    part.edges_ns_.erase(part.edges_ns_.begin(), part.edges_ns_.begin() + static_cast<std::ptrdiff_t>(first));
    part.first_slice_ = first;
    return part;
}

std::int64_t TimeAxis::start_of(const Rank& rank) const {
    return job_start_ns_ > 0 && rank.started_ns > 0 ? plausible_ns(rank.started_ns - job_start_ns_) : 0;
}

std::int64_t TimeAxis::grid_start_ns(const Rank& rank) const {
    return grid_start_ns_ + static_cast<std::int64_t>(first_slice_) * slice_ns_ - start_of(rank);
}

std::size_t TimeAxis::edge_near(std::int64_t time_ns) const {
    const auto after = std::lower_bound(edges_ns_.begin() + 1, edges_ns_.end() - 1, time_ns);
    const bool is_nearer_before = time_ns - after[-1] < *after - time_ns;
    return static_cast<std::size_t>(after - edges_ns_.begin()) - (is_nearer_before ? 1 : 0);
}

/// What lies outside the run counts for its first or its last slice.
std::optional<std::size_t> TimeAxis::slice_at(std::int64_t time_ns) const {
    const std::int64_t inside_ns = std::clamp<std::int64_t>(time_ns, 0, run_ns_ - 1);
    const auto after = std::ranges::upper_bound(edges_ns_, inside_ns);
    if (after == edges_ns_.begin() || after == edges_ns_.end()) return std::nullopt;
    return static_cast<std::size_t>(after - edges_ns_.begin() - 1);
}

std::vector<std::int64_t> TimeAxis::amounts(const Rank& rank, const Series* series) const {
    if (series == nullptr || series->points.empty()) return {};
    const std::vector<SeriesPoint> points = series->points.unpack();
    const auto total = [&](std::int64_t edge_ns) {
        return total_at(points, edge_ns == run_ns_ ? INT64_MAX : edge_ns - start_of(rank));
    };
    std::vector<std::int64_t> gains;
    gains.reserve(size());
    for (std::int64_t before = total(edges_ns_.front()); gains.size() < size();) {
        const std::int64_t after = std::max(total(edges_ns_[gains.size() + 1]), before);
        gains.push_back(after - std::exchange(before, after));
    }
    return gains;
}

std::vector<std::int64_t> TimeAxis::levels(const Rank& rank, const Series* series) const {
    if (series == nullptr || series->points.empty()) return {};
    std::vector<std::int64_t> highest(size());
    std::int64_t from_ns = start_of(rank);
    std::size_t first = 0;
    std::vector<SeriesPoint> points = series->points.unpack();
    points.back().time = std::max(points.back().time, rank.wall_ns.value_or(0));  // the last level lasts
    for (const SeriesPoint& point : points) {
        const std::int64_t to_ns = start_of(rank) + plausible_ns(point.time);
        while (first < size() && edges_ns_[first + 1] <= from_ns) ++first;
        for (std::size_t slice = first; slice < size() && edges_ns_[slice] < to_ns; ++slice)
            highest[slice] = std::max(highest[slice], plausible_ns(point.value));
        from_ns = to_ns;
    }
    return highest;
}

void TimeAxis::for_each_cost(const Profile& profile, const Rank& rank,
                             const std::function<void(std::size_t, const TimedCost&)>& visit) const {
    for (const SlicedCosts& sliced : rank.sliced_costs) {
        std::int64_t time_ns = INT64_MIN;
        std::optional<std::size_t> slice;
        sliced.for_each([&](const TimedCost& cost) {
            if (std::exchange(time_ns, cost.time_ns) != cost.time_ns)
                slice = slice_at(start_of(rank) + time_ns);
            // A cache's slices are checked only here, since most reports never read them.
            const bool is_sound = cost.stack.index < profile.stacks.size() &&
                                  profile.stacks[cost.stack].location &&
                                  (!cost.origin.metric || cost.origin.metric.index < profile.metrics.size());
            if (slice && is_sound) visit(*slice, cost);
        });
    }
}

const Series* find_series(const Rank& rank, std::string_view name) {
    const auto found = std::ranges::find(rank.series, name, &Series::name);
    return found != rank.series.end() && !found->points.empty() ? &*found : nullptr;
}

std::int64_t total_at(const std::vector<SeriesPoint>& points, std::int64_t time_ns) {
    const auto after = std::ranges::lower_bound(points, time_ns, {}, &SeriesPoint::time);
    if (time_ns <= 0 || points.empty()) return 0;
    if (after == points.end()) return plausible_ns(points.back().value);
    const SeriesPoint before = after == points.begin() ? SeriesPoint{} : after[-1];
    const std::int64_t from_ns = plausible_ns(before.time);
    const std::int64_t length_ns = std::max<std::int64_t>(plausible_ns(after->time) - from_ns, 1);
    const std::int64_t gain = plausible_ns(after->value) - plausible_ns(before.value);
    return plausible_ns(before.value) + portion_of(gain, std::min(time_ns - from_ns, length_ns), length_ns);
}

bool has_timed_costs(const Rank& rank) {
    return std::ranges::any_of(rank.sliced_costs, &SlicedCosts::has_metric);
}

std::string format_seconds(std::int64_t time_ns, std::int64_t slice_ns) {
    int digits = 0;
    for (std::int64_t step_ns = 1'000'000'000; step_ns > slice_ns / 3 && digits < 6; step_ns /= 10) ++digits;
    return fmt::format("{:.{}f}", static_cast<double>(time_ns) / 1e9, digits);
}

Error no_times_error(const Profile& profile, const std::string& option) {
    const std::string& tool = profile.job.tool;
    const ToolOutput output = tool.empty() ? ToolOutput::nothing : tool_info(tool).output;
    const bool is_sampled = std::ranges::any_of(profile.metrics, &Metric::sampled);
    std::string cause = tool + " records only sums over the whole run";
    if (output == ToolOutput::nothing) cause = "no profiler ran";
    if (output == ToolOutput::profile && profile.metrics.empty()) cause = "nothing was measured";
    if (is_sampled) cause = "these samples were stored without timestamps";
    return usage_error(
        option + " needs to know when each cost arose, but " + cause,
        "record the job with mpiprof's default tool, with --tool=perf, or with perf record -T");
}

}  // namespace mpiprof

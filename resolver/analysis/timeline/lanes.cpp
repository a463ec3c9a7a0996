// What the ranks did in each slice, and the quantities that go with it.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "resolver/analysis/time/main_thread.hpp"
#include "resolver/analysis/timeline/over_time.hpp"
#include "wrappers/rundir/measured_record.hpp"
#include "wrappers/rundir/resource_lines.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_outliers = 8;
constexpr std::size_t most_region_tracks = 8;

struct KnownSeries {
    std::string_view name;
    const char* key;
    const char* label;
    Track::Kind kind;
    Unit unit;
};

constexpr std::array<KnownSeries, 6> known_series{{
    {memory_series, "rss_bytes", "memory", Track::Kind::level, Unit::bytes},
    {series_names::read_bytes, "read_bytes", "read", Track::Kind::amount, Unit::bytes},
    {series_names::written_bytes, "written_bytes", "written", Track::Kind::amount, Unit::bytes},
    {series_names::mpi_calls, "mpi_calls", "MPI calls", Track::Kind::amount, Unit::count},
    {series_names::messages, "messages", "messages", Track::Kind::amount, Unit::count},
    {series_names::bytes_sent, "bytes_sent", "sent", Track::Kind::amount, Unit::bytes},
}};

std::int64_t total_of_track(const Track& track) {
    return std::accumulate(track.sum.begin(), track.sum.end(), std::int64_t{0});
}

void add_to_tracks(std::vector<Track>& tracks, Track more) {
    const auto track = std::ranges::find_if(
        tracks, [&](const Track& one) { return one.kind == more.kind && one.key == more.key; });
    if (track == tracks.end()) return tracks.push_back(std::move(more));
    ++track->ranks;
    for (std::size_t slice = 0; slice < more.sum.size(); ++slice) {
        track->sum[slice] += more.sum[slice];
        if (more.sum[slice] <= track->highest[slice]) continue;
        track->highest[slice] = more.sum[slice];
        track->highest_rank[slice] = more.highest_rank[slice];
    }
}

/// In the order of `known_series`, and then the longest regions.
std::vector<Track> tracks_of_view(const Analysis& analysis, const TimeAxis& axis) {
    std::vector<Track> tracks;
    for (const RankCost& row : analysis.summary.ranks) {
        for (Track& track : tracks_of(analysis.profile.ranks[row.rank], axis))
            add_to_tracks(tracks, std::move(track));
    }
    std::erase_if(tracks, [](const Track& track) { return total_of_track(track) == 0; });
    std::ranges::stable_sort(tracks, {}, [](const Track& track) {
        const auto* const known = std::ranges::find_if(known_series, [&](const KnownSeries& series) {
            return series.kind == track.kind && series.key == track.key;
        });
        return std::pair{known, -total_of_track(track)};
    });
    const auto regions = std::ranges::find(tracks, Track::Kind::region, &Track::kind);
    tracks.resize(
        std::min(tracks.size(), static_cast<std::size_t>(regions - tracks.begin()) + most_region_tracks));
    return tracks;
}

/// Divides the slices of one rank at a time: their wall time, or else the metric, into the same parts.
class SliceDivider {
public:
    SliceDivider(const Analysis& analysis, const TimeAxis& axis) : analysis_{analysis}, axis_{axis} {
        if (analysis.summary.is_watched) {
            threads_.emplace(
                Subject{analysis.profile, analysis.symbols, analysis.view, {}, analysis.summary.roles});
        } else {
            activities_ = activities_of_stacks(analysis);
        }
    }

    std::vector<WallTime> of(RankId id) const {
        std::vector<WallTime> slices =
            threads_ ? threads_->wall_by_slice(id, axis_) : std::vector<WallTime>{};
        slices.resize(axis_.size());
        if (threads_) return slices;
        const Profile& profile = analysis_.profile;
        axis_.for_each_cost(profile, profile.ranks[id], [&](std::size_t slice, const TimedCost& cost) {
            if (cost.origin.metric && cost.origin.metric == analysis_.summary.metric)
                slices[slice].*part_for(activities_[cost.stack]) += cost.cost;
        });
        return slices;
    }

private:
    static std::int64_t WallTime::*part_for(Activity activity) {
        switch (activity) {
            case Activity::mpi: return &WallTime::mpi;
            case Activity::startup: return &WallTime::startup;
            case Activity::openmp_wait: return &WallTime::openmp_wait;
            case Activity::compute: break;
        }
        return &WallTime::compute;
    }

    const Analysis& analysis_;
    const TimeAxis& axis_;
    std::optional<MainThreads> threads_;
    Table<StackNode, Activity> activities_;
};

struct LaneSum {
    std::vector<RankNumber> ranks;
    std::vector<WallTime> slices;
    bool is_outlier = false;

    void add(RankNumber rank, const std::vector<WallTime>& more) {
        ranks.push_back(rank);
        slices.resize(more.size());
        for (std::size_t slice = 0; slice < more.size(); ++slice) slices[slice] += more[slice];
    }

    Lane lane() const {
        Lane made{ranks, is_outlier};
        std::ranges::sort(made.ranks);
        for (const WallPart& part : wall_parts) {
            SliceValues values;
            for (const WallTime& slice : slices) values.push_back(slice.*part.ns);
            if (std::ranges::count(values, 0) != std::ssize(values))
                made.parts.push_back({part.key, part.name, std::move(values)});
        }
        return made;
    }
};

/// The time in which a rank did something else than the mean rank.
double distance_from_mean(const std::vector<WallTime>& own, const LaneSum& all) {
    double distance = 0;
    for (std::size_t slice = 0; slice < own.size(); ++slice) {
        for (const WallPart& part : wall_parts) {
            const double mean =
                static_cast<double>(all.slices[slice].*part.ns) / static_cast<double>(all.ranks.size());
            distance += std::abs(static_cast<double>(own[slice].*part.ns) - mean) / 2;
        }
    }
    return distance;
}

/// Places in the summary's ranks. An outlier is twice as far from the mean as the median rank, and by a
/// twentieth of the run more.
std::vector<std::size_t> find_outliers(const Summary& summary, const SliceDivider& divider,
                                       const LaneSum& all) {
    std::vector<std::pair<double, std::size_t>> distances;
    for (const RankCost& row : summary.ranks)
        distances.emplace_back(-distance_from_mean(divider.of(row.rank), all), distances.size());
    std::ranges::sort(distances);
    double total = 0;
    for (const WallTime& slice : all.slices) total += static_cast<double>(slice.total());
    const double usual = -distances[distances.size() / 2].first;
    const double least = 2 * usual + total / static_cast<double>(distances.size()) / 20;
    std::vector<std::size_t> outliers;
    for (const auto& [negated, place] : first_rows(distances, most_outliers)) {
        if (-negated > least) outliers.push_back(place);
    }
    return outliers;
}

/// For each of the summary's ranks, the number of its lane.
std::vector<std::size_t> group_ranks(const Summary& summary, const std::vector<std::size_t>& outliers) {
    std::vector<std::size_t> order(summary.ranks.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{},
                             [&](std::size_t place) { return summary.compute_of(summary.ranks[place]); });
    const std::size_t groups = Timeline::most_lanes - outliers.size();
    const std::size_t members = order.size() - outliers.size();
    std::vector<std::size_t> lanes(order.size());
    std::size_t lane_count = 0;
    std::size_t group_lane = 0;
    for (std::size_t grouped = 0, group = SIZE_MAX; const std::size_t place : order) {
        if (std::ranges::count(outliers, place) > 0) {
            lanes[place] = lane_count++;
            continue;
        }
        const std::size_t own_group = grouped++ * groups / members;
        if (std::exchange(group, own_group) != own_group) group_lane = lane_count++;
        lanes[place] = group_lane;
    }
    return lanes;
}

}  // namespace

std::vector<Track> tracks_of(const Rank& rank, const TimeAxis& axis) {
    std::vector<Track> tracks;
    for (const Series& series : rank.series) {
        const auto* const known = std::ranges::find(known_series, series.name, &KnownSeries::name);
        Track track;
        if (known != known_series.end()) {
            track = {known->key, known->label, known->kind, known->unit};
        } else if (series.name.starts_with(series_names::region_prefix)) {
            const std::string name = series.name.substr(series_names::region_prefix.size());
            track = {name, name, Track::Kind::region, Unit::nanoseconds};
        }
        if (track.key.empty() || series.points.empty()) continue;
        track.ranks = 1;
        track.sum =
            track.kind == Track::Kind::level ? axis.levels(rank, &series) : axis.amounts(rank, &series);
        track.highest = track.sum;
        track.highest_rank.assign(axis.size(), rank.number);
        tracks.push_back(std::move(track));
    }
    return tracks;
}

Table<StackNode, Activity> activities_of_stacks(const Analysis& analysis) {
    const Profile& profile = analysis.profile;
    const Subject subject{profile, analysis.symbols, analysis.view, {}, analysis.summary.roles};
    Table<StackNode, Activity> activities;
    for (const Cause& cause : causes_of_stacks(subject)) activities.add(cause.activity);
    return activities;
}

/// With many ranks it divides each three times, rather than hold them all.
Timeline make_timeline(const Analysis& analysis) {
    const Summary& summary = analysis.summary;
    const TimeAxis& axis = analysis.job->axis.value();
    const SliceDivider divider{analysis, axis};
    const auto number_of = [&](const RankCost& row) { return analysis.profile.ranks[row.rank].number; };
    const bool has_many = summary.ranks.size() > Timeline::most_lanes;
    LaneSum all;
    std::vector<LaneSum> lanes(std::min(summary.ranks.size(), Timeline::most_lanes));
    for (const RankCost& row : summary.ranks) {
        const std::vector<WallTime> slices = divider.of(row.rank);
        if (!has_many) lanes[all.ranks.size()].add(number_of(row), slices);
        all.add(number_of(row), slices);
    }
    if (has_many) {
        const std::vector<std::size_t> outliers = find_outliers(summary, divider, all);
        const std::vector<std::size_t> lane_of = group_ranks(summary, outliers);
        for (std::size_t place = 0; const RankCost& row : summary.ranks)
            lanes[lane_of[place++]].add(number_of(row), divider.of(row.rank));
        for (const std::size_t place : outliers) lanes[lane_of[place]].is_outlier = true;
    }
    Timeline timeline{.edges_ns = axis.edges_ns(),
                      .is_wall_time = summary.is_watched,
                      .unit = summary.is_watched ? Unit::nanoseconds : analysis.cost_unit,
                      .all = all.lane(),
                      .tracks = tracks_of_view(analysis, axis)};
    for (const LaneSum& lane : lanes) timeline.lanes.push_back(lane.lane());
    return timeline;
}

}  // namespace mpiprof

// The slices into which every view of a job divides its run. Ranks record in slices whose borders are
// multiples of a power of two since the epoch, so each of those lies wholly inside one of these.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/model/profile.hpp"
#include "resolver/report/view.hpp"

namespace mpiprof {

/// Times are in nanoseconds since the job's start, which is that of its first rank.
class TimeAxis {
public:
    static constexpr std::size_t most_slices = 128;

    /// Nothing where no rank has times.
    static std::optional<TimeAxis> of(const Profile& profile);

    /// Each end moves to the nearest edge, and at least one slice stays. Throws a usage Error where the range
    /// begins after the run.
    TimeAxis cut_to(TimeRange range) const;

    std::size_t size() const { return edges_ns_.size() - 1; }
    const std::vector<std::int64_t>& edges_ns() const { return edges_ns_; }
    std::int64_t slice_ns() const { return slice_ns_; }  ///< of all but the run's first and last
    std::int64_t run_ns() const { return run_ns_; }      ///< whatever was cut

    /// Of a part of the axis, among the slices of the whole.
    std::size_t first_slice() const { return first_slice_; }

    std::int64_t start_of(const Rank& rank) const;
    std::int64_t nearest_edge(std::int64_t time_ns) const { return edges_ns_[edge_near(time_ns)]; }

    /// Since the rank's start: where the first slice would begin if it were as long as the others.
    std::int64_t grid_start_ns(const Rank& rank) const;

    /// What an amount gained in each slice, and the highest value of a level. Empty for no series.
    std::vector<std::int64_t> amounts(const Rank& rank, const Series* series) const;
    std::vector<std::int64_t> levels(const Rank& rank, const Series* series) const;

    /// All that fall on the axis. Those of a blocked thread have no metric.
    void for_each_cost(const Profile& profile, const Rank& rank,
                       const std::function<void(std::size_t slice, const TimedCost&)>& visit) const;

private:
    std::size_t edge_near(std::int64_t time_ns) const;
    std::optional<std::size_t> slice_at(std::int64_t time_ns) const;

    std::vector<std::int64_t> edges_ns_;
    std::int64_t slice_ns_ = 0;
    std::int64_t run_ns_ = 0;
    std::int64_t grid_start_ns_ = 0;
    std::size_t first_slice_ = 0;
    std::int64_t job_start_ns_ = 0;  ///< since the epoch; 0 where each rank counts from its own start
};

/// Null where the rank has none of that name.
const Series* find_series(const Rank& rank, std::string_view name);

/// The total of an amount at a time since the rank's start. It rises evenly within a slice.
std::int64_t total_at(const std::vector<SeriesPoint>& points, std::int64_t time_ns);

/// Whether its samples have times.
bool has_timed_costs(const Rank& rank);

/// "1.34", with as many digits as tell the edges of such slices apart.
std::string format_seconds(std::int64_t time_ns, std::int64_t slice_ns);

/// For an option that needs times, on a profile that lacks them.
Error no_times_error(const Profile& profile, const std::string& option);

}  // namespace mpiprof

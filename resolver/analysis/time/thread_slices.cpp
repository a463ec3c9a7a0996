// Divides a rank's wall time once more, for each slice of the run.
#include <algorithm>

#include "resolver/analysis/time/main_thread.hpp"
#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

void add_watched_times(std::vector<ThreadSlice>& slices, const Rank& rank, const TimeAxis& axis) {
    using Part = std::pair<std::string_view, std::int64_t WatchedTime::*>;
    for (const auto& [name, part] :
         {Part{series_names::compute, &WatchedTime::on_core}, Part{"time.mpi", &WatchedTime::mpi},
          Part{"time.io", &WatchedTime::file_wait},
          Part{series_names::io_on_core, &WatchedTime::file_on_core},
          Part{"time.blocked", &WatchedTime::blocked}, Part{series_names::core_wait, &WatchedTime::core_wait},
          Part{"time.startup", &WatchedTime::startup}, Part{"time.unmeasured", &WatchedTime::unmeasured}}) {
        const std::vector<std::int64_t> amounts = axis.amounts(rank, find_series(rank, name));
        for (std::size_t slice = 0; slice < amounts.size(); ++slice)
            slices[slice].thread.watch.time.*part = amounts[slice];
    }
    for (ThreadSlice& slice : slices) {
        WatchRecord& watch = slice.thread.watch;
        watch.time.file_wait = std::max<std::int64_t>(watch.time.file_wait - watch.time.file_on_core, 0);
        watch.cpu_ns = watch.time.on_core + watch.time.file_on_core;
    }
}

/// A slice has few samples, so its division is rough. The whole run's says how much each part is, and the
/// slices only when that was.
void fit_slices_to(std::vector<ThreadSlice>& slices, const WallTime& whole) {
    for (const WallPart& part : wall_parts) {
        const bool is_seen =
            std::ranges::any_of(slices, [&](const ThreadSlice& slice) { return slice.wall.*part.ns > 0; });
        const auto weight_of = [&](const ThreadSlice& slice) {
            return is_seen ? slice.wall.*part.ns : slice.thread.watch.time.total();
        };
        std::int64_t weights = 0;
        for (const ThreadSlice& slice : slices) weights += weight_of(slice);
        std::int64_t left_ns = whole.*part.ns;
        for (ThreadSlice& slice : slices) {
            const std::int64_t weight = weight_of(slice);
            slice.wall.*part.ns = weights > 0 ? portion_of(left_ns, weight, weights) : 0;
            left_ns -= slice.wall.*part.ns;
            weights -= weight;
        }
    }
}

}  // namespace

void MainThreads::add_samples(std::vector<ThreadSlice>& slices, const MainThread& whole, const Rank& rank,
                              const TimeAxis& axis) const {
    Cost sliced_cost = 0;
    axis.for_each_cost(subject_.profile, rank, [&](std::size_t slice, const TimedCost& cost) {
        const CostOrigin& origin = cost.origin;
        MainThread& thread = slices[slice].thread;
        if (!origin.metric) {
            thread.waiting.push_back(
                {{origin.state, 0, cost.cost, cost.samples}, contexts_[cost.stack].doing, cost.stack});
        } else if (origin.metric == clock_ && std::ranges::count(whole.watch.threads, origin.tid) > 0) {
            thread.running.push_back({cost.stack, contexts_[cost.stack].doing, cost.cost, cost.samples});
            sliced_cost += cost.cost;
        }
    });
    if (sliced_cost <= 0) return;
    const bool counts_time = subject_.profile.metrics[clock_].unit == "ns";
    std::int64_t running_ns = 0;
    for (const RunningTime& time : whole.running) running_ns += time.ns;
    for (ThreadSlice& slice : slices) {
        for (RunningTime& time : slice.thread.running) {
            if (!counts_time) time.ns = portion_of(running_ns, time.ns, sliced_cost);
            if (slice.thread.part_of(time) == nullptr) slice.thread.watch.cpu_ns += time.ns;
        }
    }
}

std::vector<ThreadSlice> MainThreads::slices_of(const MainThread& whole, const Rank& rank,
                                                const TimeAxis& axis) const {
    const WatchRecord& watch = whole.watch;
    std::vector<ThreadSlice> slices(
        axis.size(), {{.watch = {.is_mpi_timed = watch.is_mpi_timed, .traffic = watch.traffic}}});
    add_watched_times(slices, rank, axis);
    add_samples(slices, whole, rank, axis);
    const Rank without_end;
    for (ThreadSlice& slice : slices) slice.wall = divide_wall_time(slice.thread, without_end);
    fit_slices_to(slices, divide_wall_time(whole, rank));
    return slices;
}

std::vector<WallTime> MainThreads::wall_by_slice(RankId id, const TimeAxis& axis) const {
    const Rank& rank = subject_.profile.ranks[id];
    std::vector<WallTime> times = tallies_of(rank, window_time_tallies);
    if (times.size() == axis.size()) return times;
    times.clear();
    if (const std::optional<MainThread> whole = of(rank, *subject_.profile.costs.share(id))) {
        for (const ThreadSlice& slice : slices_of(*whole, rank, axis)) times.push_back(slice.wall);
    }
    return times;
}

}  // namespace mpiprof

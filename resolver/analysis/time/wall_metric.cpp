#include "resolver/analysis/time/wall_metric.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "resolver/analysis/time/main_thread.hpp"
#include "resolver/import/kinds.hpp"
#include "resolver/model/marks.hpp"

namespace mpiprof {
namespace {

constexpr std::string_view io_name = "[I/O]";

/// Finds stacks and names in a profile, and adds those that it lacks.
class StackMaker {
public:
    StackMaker(Profile& profile, Symbols& symbols) : profile_{profile}, symbols_{symbols} {
        for (const StackId id : profile.stacks.ids()) {
            const auto [caller, location] = profile.stacks[id];
            stacks_.try_emplace(key_of(caller, location), id);
            if (location) first_callers_.try_emplace(function_at(location), caller);
        }
        const Roles roles = find_roles(profile, symbols);
        for (const LocationId id : profile.locations.ids()) {
            const FunctionId function = function_at(id);
            const std::string& name = symbols.functions[function].name;
            if (roles[function] == Role::mpi_call || name == not_sampled_name) named_.try_emplace(name, id);
        }
    }

    StackId stack(StackId caller, LocationId location) {
        StackId& id = stacks_[key_of(caller, location)];
        if (!id) id = profile_.stacks.add({caller, location});
        return id;
    }

    /// Of a wait, which has either a stack or its `locations`, innermost first. None where the kernel forbade
    /// the look, so that it has only a frame in no module.
    StackId whole_stack(StackId known, const std::vector<LocationId>& locations) {
        if (known) return profile_.stacks[known].caller ? known : StackId{};
        if (locations.size() < 2 || !locations.front()) return {};
        StackId id;
        for (auto location = locations.rbegin(); location != locations.rend(); ++location)
            id = stack(id, *location);
        return id;
    }

    StackId named_frame(StackId caller, std::string_view name) {
        return stack(caller, location_named(std::string{name}));
    }

    /// For a call that no sample of its rank has seen. Any sample may show a way to the function that makes
    /// it.
    StackId mpi_call(const MpiTiming& timing) {
        if (!timing.call_site) return named_frame(stack({}, {}), timing.function);
        const auto seen = first_callers_.find(function_at(timing.call_site));
        const StackId callers = seen != first_callers_.end() ? seen->second : stack({}, {});
        return named_frame(stack(callers, timing.call_site), timing.function);
    }

private:
    static std::uint64_t key_of(StackId caller, LocationId location) {
        return std::uint64_t{caller.index} << 32 | location.index;
    }

    FunctionId function_at(LocationId location) const {
        return symbols_.locations[location].frames.back().function;
    }

    LocationId location_named(const std::string& name) {
        LocationId& id = named_[name];
        if (id) return id;
        if (!module_) {
            module_ = profile_.modules.add({.kind = ModuleKind::unknown, .path = "[wall time]"});
            symbols_.modules.add({.verified = true});
        }
        const FunctionId function =
            symbols_.functions.add({.name = name, .module = module_, .named_by = NamedBy::profile});
        symbols_.locations.add({.frames = {{function}}});
        return id = profile_.locations.add({module_, {}, profile_.labels.add({name})});
    }

    Profile& profile_;
    Symbols& symbols_;
    std::unordered_map<std::uint64_t, StackId> stacks_;
    std::map<FunctionId, StackId> first_callers_;
    std::map<std::string, LocationId> named_;
    ModuleId module_;
};

using StackTimes = std::vector<StackCost>;

Cost sum_of(const StackTimes& times) {
    Cost sum = 0;
    for (const StackCost& time : times) sum += time.cost;
    return sum;
}

/// Makes the costs add up to exactly `whole`, unless they are all 0.
StackTimes scaled_to(StackTimes times, Cost whole) {
    Cost weights = sum_of(times);
    for (StackCost& time : times) {
        const Cost weight = time.cost;
        time.cost = weights > 0 ? portion_of(whole, weight, weights) : 0;
        whole -= time.cost;
        weights -= weight;
    }
    return times;
}

/// The wall time of one rank, by stack.
class WallStacks {
public:
    WallStacks(const MainThreads& threads, const MainThread& thread, const Symbols& symbols,
               StackMaker& maker)
        : threads_{threads}, thread_{thread}, symbols_{symbols}, maker_{maker} {}

    /// `sampled_ns` is the part of the computing that the samples stand for. A slice has no `timings`.
    StackTimes of(const WallTime& wall, Cost sampled_ns, const std::vector<MpiTiming>& timings) && {
        add_computing(wall, sampled_ns);
        add_part(wall.mpi, with_timed_calls(&WallTime::mpi, timings), "[MPI]");
        add_part(wall.startup, with_timed_calls(&WallTime::startup, timings), loading_name);
        add_part(wall.io, seen_in(&WallTime::io), io_name);
        add_part(wall.blocked, seen_in(&WallTime::blocked), "[blocked]");
        add_part(wall.openmp_wait, seen_in(&WallTime::openmp_wait), "[OpenMP waiting]");
        add_part(wall.unmeasured, {}, "[unmeasured]");
        std::erase_if(costs_, [](const StackCost& cost) { return cost.cost == 0; });
        return std::move(costs_);
    }

    /// Time that the samples lack beyond chance is given to no function.
    Cost sampled_part_of(Cost compute_ns) const {
        const Cost seen_ns = sum_of(seen_in(&WallTime::compute));
        return compute_ns > seen_ns / 10 * 11 ? seen_ns : compute_ns;
    }

private:
    StackTimes seen_in(std::int64_t WallTime::*part) const {
        StackTimes times;
        for (const RunningTime& time : thread_.running) {
            if (thread_.part_of(time) == part) times.push_back({time.stack, {}, time.ns, time.samples});
        }
        for (const WaitingTime& time : thread_.waiting) {
            if (thread_.part_of(time) != part) continue;
            if (const StackId stack = maker_.whole_stack(time.stack, thread_.stack_of(time))) {
                times.push_back({stack, {}, time.ns, time.samples});
            } else if (part == &WallTime::io) {
                times.push_back({maker_.named_frame({}, io_name), {}, time.ns, time.samples});
            }
        }
        return times;
    }

    /// The samples of a call tell how its time is shared among the ways to its site.
    StackTimes with_timed_calls(std::int64_t WallTime::*part, const std::vector<MpiTiming>& timings) const {
        std::map<std::pair<std::string, LocationId>, StackTimes> by_site;
        for (const RunningTime& time : thread_.running) {
            const Cause& cause = threads_.cause_at(time.stack);
            if (thread_.part_of(time) != nullptr || !cause.call) continue;
            by_site[{symbols_.functions[cause.call].name, cause.call_site}].push_back(
                {time.stack, {}, time.ns, time.samples});
        }
        StackTimes times = seen_in(part);
        for (const auto& [site, ways] : by_site) {
            if (timings.empty() && starts_mpi(site.first) == (part == &WallTime::startup))
                times.insert(times.end(), ways.begin(), ways.end());
        }
        for (const MpiTiming& timing : timings) {
            if (starts_mpi(timing.function) != (part == &WallTime::startup)) continue;
            const auto sampled = by_site.find({timing.function, timing.call_site});
            const StackTimes ways =
                sampled != by_site.end() ? sampled->second : StackTimes{{maker_.mpi_call(timing), {}, 1}};
            std::ranges::copy(scaled_to(ways, timing.wall_ns), std::back_inserter(times));
        }
        return times;
    }

    void add_part(Cost ns, const StackTimes& seen, std::string_view name) {
        if (ns == 0) return;
        if (sum_of(seen) > 0) {
            std::ranges::copy(scaled_to(seen, ns), std::back_inserter(costs_));
        } else {
            costs_.push_back({maker_.named_frame({}, name), {}, ns});
        }
    }

    /// A function loses its core in proportion to the time that it has one, so its total is what a timer
    /// around it would show.
    void add_computing(const WallTime& wall, Cost sampled_ns) {
        const StackTimes seen = seen_in(&WallTime::compute);
        if (sum_of(seen) == 0) sampled_ns = 0;
        StackTimes on_core = scaled_to(seen, sampled_ns);
        if (sampled_ns < wall.compute)
            on_core.push_back({maker_.named_frame({}, not_sampled_name), {}, wall.compute - sampled_ns});
        std::ranges::copy(on_core, std::back_inserter(costs_));
        constexpr std::string_view core_wait_name = "[waiting for a core]";
        if (wall.core_wait == 0) return;
        for (StackCost& time : on_core)
            time = {maker_.named_frame(time.stack, core_wait_name), {}, time.cost};
        add_part(wall.core_wait, on_core, core_wait_name);
    }

    const MainThreads& threads_;
    const MainThread& thread_;
    const Symbols& symbols_;
    StackMaker& maker_;
    StackTimes costs_;
};

/// The main thread's stream. A profiler that tells no threads apart has none yet.
Stream& stream_of(std::uint32_t thread, RankCosts& costs) {
    const auto known = std::ranges::find(costs, thread, &Stream::tid);
    return known != costs.end() ? *known : costs.emplace_back(Stream{thread, thread});
}

/// A slice has too few samples to tell whether it lacks any, so all lack as much as the whole run.
SlicedCosts slice_wall_stacks(const MainThreads& threads, const MainThread& whole, const Rank& rank,
                              const TimeAxis& axis, MetricId metric, const Symbols& symbols,
                              StackMaker& maker) {
    const Cost compute_ns = divide_wall_time(whole, rank).compute;
    const Cost sampled_ns = WallStacks{threads, whole, symbols, maker}.sampled_part_of(compute_ns);
    const std::uint32_t main = whole.watch.threads.back();
    std::int64_t time_ns = axis.grid_start_ns(rank);
    CostSlicer slicer{time_ns, axis.slice_ns(), axis.size()};
    for (const auto& [thread, wall] : threads.slices_of(whole, rank, axis)) {
        const Cost sampled = portion_of(wall.compute, sampled_ns, std::max<Cost>(compute_ns, 1));
        for (const StackCost& cost : WallStacks{threads, thread, symbols, maker}.of(wall, sampled, {}))
            slicer.add({time_ns, {main, main, metric}, cost.stack, cost.cost, cost.samples});
        time_ns += axis.slice_ns();
    }
    return std::move(slicer).finish();
}

}  // namespace

void add_wall_time_metric(Profile& profile, Symbols& symbols, const TimeAxis* axis) {
    if (!has_watched_ranks(profile)) {
        throw usage_error(
            "this profile does not hold the wall time by function",
            "record the job with this mpiprof, and with --tool=sample, perf, pprof or py-spy; or leave out --metric");
    }
    const Roles roles = find_roles(profile, symbols);
    const View view;
    const MainThreads threads{{profile, symbols, view, {}, roles}};
    StackMaker maker{profile, symbols};
    if (profile.metrics.empty()) profile.shape = CostShape::stacks;
    const MetricId metric = profile.metrics.add({wall_time_metric, "ns", true});
    for (const RankId id : profile.ranks.ids()) {
        Rank& rank = profile.ranks[id];
        RankCosts costs = profile.costs.get(id);
        const std::optional<MainThread> thread = threads.of(rank, costs);
        if (!thread || thread->watch.threads.empty()) continue;
        if (axis != nullptr && has_timed_costs(rank))
            rank.sliced_costs.push_back(
                slice_wall_stacks(threads, *thread, rank, *axis, metric, symbols, maker));
        std::vector<StackCost>& stacks = stream_of(thread->watch.threads.back(), costs).stacks;
        const WallTime wall = divide_wall_time(*thread, rank);
        WallStacks divided{threads, *thread, symbols, maker};
        const Cost sampled_ns = divided.sampled_part_of(wall.compute);
        for (StackCost& cost : std::move(divided).of(wall, sampled_ns, tallies_of(rank, mpi_tallies))) {
            cost.metric = metric;
            stacks.push_back(cost);
        }
        profile.costs.put(id, std::move(costs));
    }
}

bool has_wall_time_metric(const Profile& profile) {
    return std::any_of(profile.metrics.begin(), profile.metrics.end(),
                       [](const Metric& metric) { return metric.name == wall_time_metric; });
}

}  // namespace mpiprof

#include "resolver/analysis/mpi/mpi_time.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "resolver/import/run/mpi_kinds.hpp"

namespace mpiprof {
namespace {

/// So much of a rank's samples may lie in one call beyond its timed duration, as a killed rank's last ones
/// do.
constexpr double tolerable_untimed_share = 0.02;

/// By chance, the samples of a call can show this much more time than it took.
constexpr double chance_factor = 1.25;
constexpr double chance_ns = 50e6;

/// Samples see the timer's own work as part of a call. That matters in a polling loop.
constexpr std::int64_t most_timer_ns = 250;

void add_amounts(MpiAmounts& sum, const MpiAmounts& more) {
    sum.cost += more.cost;
    if (more.calls) sum.calls = sum.calls.value_or(0) + *more.calls;
    if (more.wall_ns) sum.wall_ns = sum.wall_ns.value_or(0) + *more.wall_ns;
}

template <class Row>
void sort_by_amount(std::vector<Row>& rows) {
    std::ranges::stable_sort(rows, std::greater{}, [](const Row& row) {
        return std::pair{row.amounts.wall_ns, row.amounts.cost};
    });
}

Cost stream_cost(const Stream& stream, MetricId metric) {
    Cost cost = 0;
    for (const StackCost& entry : stream.stacks) cost += entry.metric == metric ? entry.cost : 0;
    return cost;
}

/// perf's clock events say how long each thread was seen. gperftools' stated period cannot be trusted,
/// but its timer follows the CPU time.
std::optional<std::int64_t> unsampled_time(const Subject& subject, const Rank& rank, const RankCosts& costs) {
    const Metric& metric = subject.profile.metrics[subject.metric];
    if (!metric.sampled || !rank.wall_ns) return std::nullopt;
    std::optional<std::int64_t> seen = rank.cpu_ns;
    if (metric.unit == "ns") {
        seen = 0;
        for (const Stream& stream : costs) seen = std::max(*seen, stream_cost(stream, subject.metric));
    }
    if (!seen) return std::nullopt;
    return std::max<std::int64_t>(0, *rank.wall_ns - *seen);
}

/// The CPU time that one unit of a rank's cost stands for. Nothing for a metric that is no measure of time.
std::optional<double> ns_per_cost(const Metric& metric, const Rank& rank, Cost total) {
    if (metric.unit == "ns") return 1;
    if (metric.unit != "samples" || total == 0 || !rank.cpu_ns) return std::nullopt;
    return static_cast<double>(*rank.cpu_ns) / static_cast<double>(total);
}

/// The part of a call's sampled cost that its timed duration does not explain.
double untimed_cost(Cost sampled, std::int64_t timed_ns, std::optional<double> unit_ns) {
    if (!unit_ns) return timed_ns == 0 ? static_cast<double>(sampled) : 0;
    return static_cast<double>(sampled) -
           (chance_factor * static_cast<double>(timed_ns) + chance_ns) / *unit_ns;
}

}  // namespace

MpiTime::Site& MpiTime::site_of(const std::string& call, LocationId call_site) {
    const Frame frame = call_site ? subject_.symbols.locations[call_site].frames.front() : Frame{};
    const auto [entry, is_new] = sites_.try_emplace({call, frame.function, frame.file, frame.line});
    if (is_new) {
        entry->second = {.call = call, .is_startup = starts_mpi(call)};
        if (call_site) entry->second.site.caller = frame;
    }
    return entry->second;
}

void MpiTime::add_to(Site& site, const MpiAmounts& amounts) {
    add_amounts(site.site.amounts, amounts);
    add_amounts(site.of_rank, amounts);
    if (!std::exchange(site.is_of_rank, true)) sites_of_rank_.push_back(&site);
}

void MpiTime::begin_rank() {
    for (Site* const site : sites_of_rank_) {
        site->of_rank = {};
        site->is_of_rank = false;
    }
    sites_of_rank_.clear();
}

Split MpiTime::divide_cost(const RankCosts& costs) {
    Split split;
    std::vector<Overhead> overheads;
    for (const Stream& stream : costs) {
        split.total += stream_cost(stream, subject_.metric);
        structure_.add_overheads(stream, overheads);
    }
    for (const auto& [cause, cost, calls] : overheads) {
        if (cause.activity == Activity::openmp_wait) split.openmp_wait += cost;
        if (cause.activity == Activity::startup) split.startup += cost;
        if (cause.activity == Activity::mpi) split.mpi += cost;
        if (!cause.call && cause.activity != Activity::mpi) continue;

        Site*& site = site_by_cause_[{cause.call, cause.call_site}];
        if (site == nullptr) {
            site = &site_of(cause.call ? subject_.symbols.functions[cause.call].name : unknown_mpi_call,
                            cause.call_site);
        }
        const bool counted = cause.call && !subject_.profile.metrics[subject_.metric].sampled;
        add_to(*site, {.cost = cost, .calls = counted ? std::optional{calls} : std::nullopt});
    }
    return split;
}

std::optional<WallTime> MpiTime::divide_wall_time(RankId id) {
    const Rank& rank = subject_.profile.ranks[id];
    WallTime wall;
    for (const MpiTiming& timing : tallies_of(rank, mpi_tallies)) {
        Site& site = site_of(timing.function, timing.call_site);
        (site.is_startup ? wall.startup : wall.mpi) += timing.wall_ns;
        add_to(site, {0, timing.calls, timing.wall_ns});
    }
    if (!rank.wall_ns) return std::nullopt;
    wall.compute = std::max<std::int64_t>(*rank.wall_ns - wall.total(), 0);  // threads may be in MPI at once
    return wall;
}

std::map<std::string, MpiTime::Clocks> MpiTime::clocks_by_call(RankId id) const {
    std::map<std::string, Clocks> clocks;
    for (const MpiTiming& timing : tallies_of(subject_.profile.ranks[id], mpi_thread_tallies))
        clocks[timing.function].timed_ns +=
            timing.wall_ns + static_cast<std::int64_t>(timing.calls) * most_timer_ns;
    for (const Site* const used : sites_of_rank_) {
        const Site& site = *used;
        const auto& [cost, calls, wall_ns] = site.of_rank;
        const std::int64_t timed_ns =
            wall_ns.value_or(0) + static_cast<std::int64_t>(calls.value_or(0)) * most_timer_ns;
        clocks[site.call].timed_ns += timed_ns;
        if (!site.site.caller) continue;
        const FunctionId caller = site.site.caller->function;
        // A tool may serve one call with another, and samples show the outer one.
        if (subject_.roles[caller] == Role::mpi_call)
            clocks[subject_.symbols.functions[caller].name].timed_ns += timed_ns;
        // On a cut stack, one of MPI's own calls may seem to be the outermost.
        if (subject_.roles[caller] != Role::mpi_inside) clocks[site.call].sampled += cost;
    }
    return clocks;
}

RankCost MpiTime::add_rank(RankId id, const RankCosts& costs) {
    const Rank& rank = subject_.profile.ranks[id];
    begin_rank();
    const Split cost = divide_cost(costs);
    RankCost row = add_timings(id);
    row.cost = cost;
    row.unsampled_ns = unsampled_time(subject_, rank, costs);
    if (!row.wall) return row;

    // A local call never waits, so its samples show its time. Those of any other call miss the waiting.
    const auto unit_ns = ns_per_cost(subject_.profile.metrics[subject_.metric], rank, cost.total);
    WallTime wall = *row.wall;
    double most_untimed = tolerable_untimed_share * static_cast<double>(cost.total);
    for (const auto& [call, clocks] : clocks_by_call(id)) {
        const double untimed = untimed_cost(clocks.sampled, clocks.timed_ns, unit_ns);
        if (unit_ns && is_local_call(call)) {
            wall.mpi += std::llround(static_cast<double>(clocks.sampled) * *unit_ns);
        } else if (untimed > most_untimed) {
            most_untimed = untimed;
            row.untimed_call = call;
        }
    }
    wall.compute = std::max<std::int64_t>(wall.compute - (wall.mpi - row.wall->mpi), 0);
    row.wall = row.untimed_call.empty() ? std::optional{wall} : std::nullopt;
    return row;
}

RankCost MpiTime::add_unprofiled_rank(RankId id) {
    begin_rank();
    return add_timings(id);
}

RankCost MpiTime::add_timings(RankId id) {
    const bool is_timed = subject_.profile.ranks[id].tallies.contains(mpi_tallies.name);
    return {.rank = id, .wall = is_timed ? divide_wall_time(id) : std::nullopt, .is_mpi_timed = is_timed};
}

std::vector<MpiCall> MpiTime::calls() const {
    std::vector<MpiCall> calls;
    for (const auto& [key, site] : sites_) {
        if (calls.empty() || calls.back().name != site.call) calls.push_back({site.call, site.is_startup});
        calls.back().sites.push_back(site.site);
        add_amounts(calls.back().amounts, site.site.amounts);
    }
    for (MpiCall& call : calls) sort_by_amount(call.sites);
    sort_by_amount(calls);
    return calls;
}

}  // namespace mpiprof

// Findings about OpenMP's threads: code that only the main thread runs, parallel regions whose work is
// uneven, and waiting that neither explains. They rest on the CPU time that each thread's samples show in
// each region.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <numeric>

#include "resolver/analysis/losses.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/import/run/resources.hpp"
#include "resolver/model/marks.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

/// Where a stack stands in OpenMP's terms.
struct OpenMpPlace {
    bool in_runtime = false;   ///< OpenMP's runtime is on the stack
    bool is_work = false;      ///< its innermost code, apart from libc and the kernel, is the program's
    bool is_excluded = false;  ///< MPI and start-up, which more threads do not speed up; or a cut stack
    FunctionId region;         ///< the first function that the runtime has called
    FunctionId function;       ///< the innermost one of the program
};

Table<StackNode, OpenMpPlace> openmp_places(const Analysis& analysis) {
    Table<StackNode, OpenMpPlace> places;
    for (const StackNode& node : analysis.profile.stacks) {
        OpenMpPlace place = node.caller ? places[node.caller] : OpenMpPlace{.is_excluded = !node.location};
        if (node.location) {
            const FunctionId function = analysis.symbols.locations[node.location].frames.back().function;
            const Role role = analysis.summary.roles[function];
            place.is_excluded |=
                role == Role::mpi_call || role == Role::mpi_inside || (role == Role::loader && !node.caller);
            const std::string& name = analysis.symbols.functions[function].name;
            place.is_excluded |= name == not_sampled_name || name == loading_name;
            place.in_runtime |= role == Role::openmp;
            if (role == Role::openmp || role == Role::program) place.is_work = role == Role::program;
            if (role == Role::program) place.function = function;
            if (role == Role::program && place.in_runtime && !place.region) place.region = function;
        }
        places.add(place);
    }
    return places;
}

/// The wall time that one kind of cure could save, summed over ranks.
struct ThreadLoss {
    double ns = 0;
    std::map<FunctionId, double> by_function;
    std::vector<RankNumber> ranks;

    void add(RankNumber rank, FunctionId function, double lost_ns) {
        ns += lost_ns;
        by_function[function] += lost_ns;
        if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
    }

    FunctionId main_function() const {
        return std::ranges::max_element(by_function, {}, &decltype(by_function)::value_type::second)->first;
    }
};

struct ThreadLosses {
    ThreadLoss serial;
    ThreadLoss uneven;
    ThreadLoss unexplained;
    std::map<FunctionId, std::pair<double, double>>
        extremes;             ///< of a region's threads: the most and the least
    std::size_t threads = 0;  ///< of the largest team
    std::size_t teams = 0;
};

/// The threads of one rank's main process that OpenMP runs.
struct Team {
    std::size_t threads = 0;
    std::map<FunctionId, double> serial_ns;
    std::map<FunctionId, std::vector<double>> region_ns;  ///< of each thread that worked there
    double sample_ns = 0;
};

Team team_of(const RankCosts& costs, MetricId metric, const Table<StackNode, OpenMpPlace>& places) {
    Team team;
    const auto is_member = [&](const Stream& stream) {
        return std::ranges::any_of(stream.stacks,
                                   [&](const StackCost& entry) { return places[entry.stack].in_runtime; });
    };
    const auto first = std::ranges::find_if(costs, is_member);
    for (const Stream& stream : costs) {
        const bool is_main = stream.tid == stream.pid;
        if (first == costs.end() || stream.pid != first->pid || !(is_main || is_member(stream))) continue;
        ++team.threads;
        std::map<FunctionId, double> own_ns;
        for (const StackCost& entry : stream.stacks) {
            const OpenMpPlace& place = places[entry.stack];
            if (entry.metric != metric || place.is_excluded || !place.is_work) continue;
            const auto ns = static_cast<double>(entry.cost);
            if (place.in_runtime) own_ns[place.region] += ns;
            if (!place.in_runtime && is_main) team.serial_ns[place.function] += ns;
            if (entry.samples != 0)
                team.sample_ns = std::max(team.sample_ns, ns / static_cast<double>(entry.samples));
        }
        for (const auto& [region, ns] : own_ns) team.region_ns[region].push_back(ns);
    }
    return team;
}

void add_team(ThreadLosses& losses, const Rank& rank, const Team& team, const std::optional<WallTime>& time) {
    constexpr double chance_deviations = 3;
    const auto threads = static_cast<double>(team.threads);
    ++losses.teams;
    losses.threads = std::max(losses.threads, team.threads);
    for (const auto& [function, ns] : team.serial_ns)
        losses.serial.add(rank.number, function, ns * (1 - 1 / threads));

    double explained_ns = 0;
    for (const auto& [region, of_threads] : team.region_ns) {
        const double most = std::ranges::max(of_threads);
        const double least = of_threads.size() < team.threads ? 0 : std::ranges::min(of_threads);
        const double mean = std::reduce(of_threads.begin(), of_threads.end()) / threads;
        if (most - mean < chance_deviations * std::sqrt(mean * team.sample_ns)) continue;
        losses.uneven.add(rank.number, region, most - mean);
        losses.extremes[region].first += most;
        losses.extremes[region].second += least;
        explained_ns += most - least;
    }
    if (!time) return;
    // A thread also waits for one that has no core, which is a finding of its own.
    const std::int64_t core_wait_ns =
        std::max(time->core_wait, placement_of(rank).value_or(CorePlacement{}).wait_ns);
    const double waiting_ns =
        static_cast<double>(time->openmp_wait) - explained_ns - threads * static_cast<double>(core_wait_ns);
    if (waiting_ns > 0) losses.unexplained.add(rank.number, {}, waiting_ns);
}

ThreadLosses thread_losses(const Analysis& analysis) {
    ThreadLosses losses;
    const MetricId metric{0};
    if (analysis.profile.shape != CostShape::stacks || analysis.profile.metrics.empty() ||
        analysis.profile.metrics[metric].unit != "ns" ||
        std::ranges::count(analysis.summary.roles, Role::openmp) == 0)
        return losses;
    const Table<StackNode, OpenMpPlace> places = openmp_places(analysis);
    for (const RankCost& row : analysis.summary.ranks) {
        const Team team = team_of(analysis.profile.costs.get(row.rank), metric, places);
        if (team.threads > 1) add_team(losses, analysis.profile.ranks[row.rank], team, row.wall);
    }
    return losses;
}

/// GCC declares no line for a parallel region, so the first one that was seen to run stands in.
std::uint32_t first_line_of(const Symbols& symbols, FunctionId id) {
    const Function& function = symbols.functions[id];
    if (function.line != 0) return function.line;
    std::uint32_t first = 0;
    for (const auto& location : symbols.locations) {
        for (const Frame& frame : location.frames) {
            if (frame.function == id && frame.file == function.file && frame.line != 0)
                first = first == 0 ? frame.line : std::min(first, frame.line);
        }
    }
    return first;
}

/// "work at solver.c:88"
std::string name_code(const Analysis& analysis, FunctionId id) {
    const Function& function = analysis.symbols.functions[id];
    const std::string source =
        short_source(analysis.symbols, function.file, first_line_of(analysis.symbols, id));
    return shorten_name(marked_name(analysis.symbols, id), 60) + (source.empty() ? "" : " at " + source);
}

Problem explain_serial(const Analysis& analysis, const ThreadLosses& losses) {
    return {
        .what = fmt::format("because {} of {} idle outside the parallel regions. Most of that time is in {}.",
                            losses.threads - 1,
                            count_of(losses.threads, "thread") + (losses.threads == 2 ? " is" : " are"),
                            name_code(analysis, losses.serial.main_function())),
        .remedy = "Put that code into a parallel region, or run more ranks with fewer threads each."};
}

Problem explain_uneven(const Analysis& analysis, const ThreadLosses& losses) {
    const FunctionId region = losses.uneven.main_function();
    const auto [most, least] = losses.extremes.at(region);
    return {
        .what = fmt::format(
            "because the threads have unequal work in the parallel region {}: {}.",
            name_code(analysis, region),
            least * 100 < most
                ? "some have next to none"
                : fmt::format("the busiest computes {:.1f} times as long as the least busy", most / least)),
        .remedy = "Divide its work more evenly; for a loop, try schedule(dynamic) or schedule(guided)."};
}

Problem explain_waiting(const Analysis& /*analysis*/, const ThreadLosses& /*losses*/) {
    return {
        .what =
            "in OpenMP's runtime, and unequal work does not explain that. The threads wait for each other at barriers "
            "or locks, or the parallel regions and chunks are too short.",
        .remedy =
            "mpiprof report --tree --no-fold shows where. Use fewer and larger regions, nowait, and fewer critical sections."};
}

}  // namespace

Section thread_balance_section(const Analysis& analysis) {
    const ThreadLosses losses = thread_losses(analysis);
    const std::int64_t wall_ns = job_wall_ns(analysis);
    Section section{.key = "thread-balance"};
    for (const auto& [loss, explain] : {std::pair{&losses.serial, &explain_serial},
                                        {&losses.uneven, &explain_uneven},
                                        {&losses.unexplained, &explain_waiting}}) {
        const std::int64_t lost_ns =
            loss->ranks.empty() ? 0 : std::llround(loss->ns / static_cast<double>(losses.teams));
        if (!is_worth_a_finding(lost_ns, wall_ns)) continue;
        const FunctionId function = loss->main_function();
        Finding& finding = section.findings.emplace_back(
            Finding{.kind = "thread-imbalance",
                    .problem = explain(analysis, losses),
                    .lost_ns = lost_ns,
                    .ranks = loss->ranks,
                    .function = function ? analysis.symbols.functions[function].name : ""});
        finding.problem.what.insert(0, describe_loss(lost_ns, wall_ns) + ' ');
    }
    return section;
}

}  // namespace mpiprof

// Finds that the steps of a program take longer and longer. A step is the time from one MPI call at a site of
// its main loop to the next; wrappers/rank/mpi_course.cpp chooses that site. Only the computing is compared,
// so neither waiting nor the load of the host can look like a slowdown.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "resolver/analysis/losses.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/analysis/timeline/over_time.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t quarter_count = 4;
constexpr std::int64_t fewest_steps = 16;
constexpr std::size_t most_searched_ranks = 16;

/// The computing in each quarter of the steps.
struct Quarters {
    std::array<double, quarter_count> ns{};

    double growth() const { return ns.back() - ns.front(); }

    double beyond_first() const {
        double sum = 0;
        for (const double quarter : ns) sum += quarter - ns.front();
        return sum;
    }

    /// A new phase is one jump. The speed of a core can drift much for seconds, but not for minutes.
    bool grows_steadily() const {
        constexpr double long_quarter_ns = 10e9;
        constexpr double shortest_quarter_ns = 100e6;
        const double least_factor = ns.front() > long_quarter_ns ? 1.15 : 1.4;
        if (ns.back() < least_factor * ns.front() || ns.back() < shortest_quarter_ns) return false;
        const auto stalls = [&](double before, double after) { return after - before < growth() / 10; };
        return std::ranges::adjacent_find(ns, stalls) == ns.end();
    }
};

struct RankSteps {
    RankId rank;
    double steps = 0;                                        ///< in each quarter
    std::array<std::int64_t, quarter_count + 1> edges_ns{};  ///< since the rank's start
    Quarters computing;
};

/// When the count reached this number. The calls of a slice are taken to be evenly spread over it.
std::int64_t time_of_step(const std::vector<SeriesPoint>& points, double step) {
    SeriesPoint before;
    for (const SeriesPoint& point : points) {
        if (static_cast<double>(point.value) >= step && point.value > before.value) {
            const double share = (step - 0.5 - static_cast<double>(before.value)) /
                                 (static_cast<double>(point.value) - static_cast<double>(before.value));
            return std::llround(
                std::lerp(static_cast<double>(before.time), static_cast<double>(point.time), share));
        }
        before = point;
    }
    return before.time;
}

std::optional<RankSteps> steps_of(const Rank& rank, RankId id) {
    const Series* const counted = find_series(rank, series_names::steps);
    const Series* const computed = find_series(rank, series_names::compute);
    if (counted == nullptr || computed == nullptr) return std::nullopt;
    const std::vector<SeriesPoint> calls = counted->points.unpack();
    if (calls.back().value < fewest_steps) return std::nullopt;
    // The quarters end at whole steps, and the last at the last.
    const std::int64_t each = (calls.back().value - 1) / std::int64_t{quarter_count};
    RankSteps steps{id, static_cast<double>(each)};
    const std::vector<SeriesPoint> computing = computed->points.unpack();
    for (std::size_t edge = 0; edge <= quarter_count; ++edge) {
        const double left = steps.steps * static_cast<double>(quarter_count - edge);
        steps.edges_ns[edge] = time_of_step(calls, static_cast<double>(calls.back().value) - left);
        if (edge == 0) continue;
        steps.computing.ns[edge - 1] = static_cast<double>(total_at(computing, steps.edges_ns[edge]) -
                                                           total_at(computing, steps.edges_ns[edge - 1]));
    }
    return steps;
}

struct FunctionGrowth {
    FunctionId function;
    Quarters computing;
};

/// The function that has most of the growth of these ranks, if one has. Its times are those of the mean step.
std::optional<FunctionGrowth> find_growing_function(const Analysis& analysis,
                                                    std::span<const RankSteps> ranks) {
    const Profile& profile = analysis.profile;
    if (!has_sliced_metric(analysis) || !analysis.job->axis) return std::nullopt;
    const Table<StackNode, Activity> activities = activities_of_stacks(analysis);
    std::map<FunctionId, Quarters> functions;
    Quarters sampled;
    Quarters measured;
    double samples = 0;
    for (const RankSteps& steps : ranks) {
        analysis.job->axis->for_each_cost(
            profile, profile.ranks[steps.rank], [&](std::size_t, const TimedCost& cost) {
                const auto after =
                    std::ranges::upper_bound(steps.edges_ns, cost.time_ns) - steps.edges_ns.begin();
                const auto quarter = static_cast<std::size_t>(after - 1);
                if (cost.origin.metric != MetricId{0} || quarter >= quarter_count ||
                    activities[cost.stack] != Activity::compute)
                    return;
                const Frames& frames = analysis.symbols.locations[profile.stacks[cost.stack].location].frames;
                functions[frames.back().function].ns[quarter] += static_cast<double>(cost.cost);
                sampled.ns[quarter] += static_cast<double>(cost.cost);
                samples += static_cast<double>(cost.samples);
            });
        for (std::size_t quarter = 0; quarter < quarter_count; ++quarter)
            measured.ns[quarter] +=
                steps.computing.ns[quarter] / steps.steps / static_cast<double>(ranks.size());
    }
    constexpr double fewest_samples = 100;
    if (samples < fewest_samples || std::ranges::min(sampled.ns) <= 0) return std::nullopt;
    for (auto& [function, own] : functions) {
        for (std::size_t quarter = 0; quarter < quarter_count; ++quarter)
            own.ns[quarter] *= measured.ns[quarter] / sampled.ns[quarter];
    }
    const auto most =
        std::ranges::max_element(functions, {}, [](const auto& entry) { return entry.second.growth(); });
    if (most->second.growth() < 0.6 * measured.growth()) return std::nullopt;
    return FunctionGrowth{most->first, most->second};
}

std::string step_time(double ns) {
    return format_duration(std::llround(ns));
}

/// `slowing` has the rank whose last steps take longest first.
Finding slowdown_finding(const Analysis& analysis, const std::vector<RankSteps>& slowing,
                         std::int64_t lost_ns) {
    Finding finding{.kind = "slowdown", .lost_ns = lost_ns};
    for (const RankSteps& steps : slowing) finding.ranks.push_back(analysis.profile.ranks[steps.rank].number);
    std::ranges::sort(finding.ranks);
    const RankSteps& worst = slowing.front();
    const std::size_t rank_count = analysis.summary.ranks.size();
    const std::string where =
        slowing.size() > 1 && slowing.size() == rank_count ? "all ranks" : name_ranks(finding.ranks);
    std::string& what = finding.problem.what;
    what = fmt::format(
        "{} because the steps get steadily slower on {}: a step computes for {} in the first quarter of them, and for {} in the last.",
        describe_loss(lost_ns, job_wall_ns(analysis)), where,
        step_time(worst.computing.ns.front() / worst.steps),
        step_time(worst.computing.ns.back() / worst.steps));
    std::string& remedy = finding.problem.remedy;
    if (const auto growing = find_growing_function(analysis, first_rows(slowing, most_searched_ranks))) {
        const Function& function = analysis.symbols.functions[growing->function];
        const std::string source = short_source(analysis.symbols, function.file, function.line);
        finding.function = function.name;
        what += fmt::format(" The growth is in {}{}, from {} to {} a step.",
                            shorten_name(marked_name(analysis.symbols, growing->function), 100),
                            source.empty() ? "" : " at " + source, step_time(growing->computing.ns.front()),
                            step_time(growing->computing.ns.back()));
        remedy =
            "Unless its work is meant to grow, look for a list that only gets longer, or for data that loses its order.";
    } else {
        remedy =
            "Unless the work is meant to grow, look for data that grows or loses its order, and for cores that get hot.";
    }
    if (const std::optional<TimeAxis>& axis = analysis.job->axis) {
        const std::int64_t start_ns = axis->start_of(analysis.profile.ranks[worst.rank]);
        const auto edge = [&](std::size_t place) {
            return axis->nearest_edge(start_ns + worst.edges_ns[place]);
        };
        const auto seconds = [&](std::size_t place) { return format_seconds(edge(place), axis->slice_ns()); };
        finding.window_ns = {edge(quarter_count - 1), edge(quarter_count)};
        if (has_sliced_metric(analysis))
            remedy += fmt::format(" Compare --time={}:{} with --time={}:{}.", seconds(0), seconds(1),
                                  seconds(quarter_count - 1), seconds(quarter_count));
    }
    return finding;
}

}  // namespace

Section slowdown_section(const Analysis& analysis) {
    Section section{.key = "slowdown"};
    std::vector<RankSteps> slowing;
    Quarters slowest;  // work that only moves between the ranks does not slow the job
    for (const RankCost& row : analysis.summary.ranks) {
        const std::optional<RankSteps> steps = steps_of(analysis.profile.ranks[row.rank], row.rank);
        if (!steps) continue;
        for (std::size_t quarter = 0; quarter < quarter_count; ++quarter)
            slowest.ns[quarter] = std::max(slowest.ns[quarter], steps->computing.ns[quarter]);
        if (steps->computing.grows_steadily()) slowing.push_back(*steps);
    }
    std::ranges::stable_sort(slowing, std::greater{},
                             [](const RankSteps& steps) { return steps.computing.ns.back(); });
    const std::int64_t lost_ns = std::llround(slowest.beyond_first());
    if (!slowing.empty() && slowest.grows_steadily() && is_worth_a_finding(lost_ns, job_wall_ns(analysis)))
        section.findings.push_back(slowdown_finding(analysis, slowing, lost_ns));
    return section;
}

}  // namespace mpiprof

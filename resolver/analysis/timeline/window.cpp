#include "resolver/analysis/timeline/window.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "resolver/analysis/sections.hpp"
#include "resolver/analysis/time/main_thread.hpp"
#include "resolver/import/run/resources.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

RankCosts costs_in_window(const Profile& profile, RankId id, const TimeAxis& window) {
    using Thread = std::pair<std::uint32_t, std::uint32_t>;
    std::map<Thread, std::map<std::pair<MetricId, StackId>, StackCost>> sums;
    window.for_each_cost(profile, profile.ranks[id], [&](std::size_t /*slice*/, const TimedCost& cost) {
        const CostOrigin& origin = cost.origin;
        if (!origin.metric) return;
        StackCost& sum = sums[{origin.pid, origin.tid}][{origin.metric, cost.stack}];
        sum = {cost.stack, origin.metric, sum.cost + cost.cost, sum.samples + cost.samples};
    });
    std::map<Thread, std::string> names;
    for (const auto whole = profile.costs.share(id); const Stream& stream : *whole)
        names[{stream.pid, stream.tid}] = stream.name;
    RankCosts costs;
    for (const auto& [thread, stacks] : sums) {
        Stream& stream = costs.emplace_back(Stream{thread.first, thread.second, names[thread]});
        for (const auto& [key, sum] : stacks) stream.stacks.push_back(sum);
    }
    return costs;
}

/// Nothing for a run that did not record it over time.
std::optional<FileTraffic> traffic_in_window(const Rank& rank, const TimeAxis& window) {
    const auto sum_of_series = [&](const Series* series) {
        const std::vector<std::int64_t> amounts = window.amounts(rank, series);
        return std::accumulate(amounts.begin(), amounts.end(), std::int64_t{0});
    };
    const Series* const read = find_series(rank, series_names::read_bytes);
    const Series* const written = find_series(rank, series_names::written_bytes);
    if (read == nullptr && written == nullptr) return std::nullopt;
    return FileTraffic{sum_of_series(read), sum_of_series(written)};
}

/// `times` are those of all slices of the run.
void cut_tallies(Rank& rank, std::span<const WallTime> times, const TimeAxis& window) {
    const std::optional<WatchRecord> watch = watch_of(rank);
    std::optional<MemoryUse> memory = memory_of(rank);
    rank.tallies.clear();
    rank.cpu_ns.reset();
    const std::vector<std::int64_t> levels = window.levels(rank, find_series(rank, memory_series));
    if (memory && !levels.empty()) {
        memory->peak_bytes = std::ranges::max(levels);
        add_tally(rank, memory_tallies, *memory);
    }
    if (!watch || times.empty()) return rank.wall_ns.reset();
    add_tally(rank, watch_tallies, {.threads = watch->threads, .traffic = traffic_in_window(rank, window)});
    std::int64_t wall_ns = 0;
    for (const WallTime& time : times.subspan(window.first_slice(), window.size())) {
        add_tally(rank, window_time_tallies, time);
        wall_ns += time.total();
    }
    rank.wall_ns = wall_ns;
}

bool has_any_cost(const RankCosts& costs) {
    return std::ranges::any_of(costs, [](const Stream& stream) { return !stream.stacks.empty(); });
}

Json window_record(const NamedMeasurements& job) {
    if (!job.is_cut || !job.axis) return {};
    const TimeAxis& axis = *job.axis;
    return {{"start_ns", axis.edges_ns().front()},
            {"end_ns", axis.edges_ns().back()},
            {"slice_ns", axis.slice_ns()},
            {"run_ns", axis.run_ns()}};
}

}  // namespace

void cut_to_window(NamedMeasurements& job, TimeRange range) {
    Profile& profile = job.measured.profile;
    if (!job.axis || std::none_of(profile.ranks.begin(), profile.ranks.end(), has_timed_costs))
        throw no_times_error(profile, "--time");
    const TimeAxis window = job.axis->cut_to(range);
    const Roles roles = find_roles(profile, job.symbols);
    const View view;
    const MainThreads threads{{profile, job.symbols, view, {}, roles}};
    std::vector<RankNumber> without_times;
    for (const RankId id : profile.ranks.ids()) {
        Rank& rank = profile.ranks[id];
        std::vector<WallTime> times = threads.wall_by_slice(id, *job.axis);
        if (!has_timed_costs(rank) && has_any_cost(*profile.costs.share(id))) {
            without_times.push_back(rank.number);
            rank.data = RankData::skipped;
            times.clear();
        }
        profile.costs.put(id, costs_in_window(profile, id, window));
        cut_tallies(rank, times, window);
    }
    if (!without_times.empty()) {
        profile.warnings.push_back(
            {.what = name_ranks(without_times) + ": left out, since --time needs samples with times",
             .remedy = "record all ranks with the default tool, or with perf"});
    }
    job.measured.repetitions.clear();
    job.axis = window;
    job.is_cut = true;
}

std::string describe_window(const NamedMeasurements& job) {
    if (!job.is_cut || !job.axis) return "";
    const TimeAxis& axis = *job.axis;
    const auto seconds = [&](std::int64_t ns) { return format_seconds(ns, axis.slice_ns()); };
    return fmt::format("{} s to {} s of the run's {} s, rounded to its slices of {}",
                       seconds(axis.edges_ns().front()), seconds(axis.edges_ns().back()),
                       seconds(axis.run_ns()), format_duration(axis.slice_ns()));
}

Section compared_windows(const NamedMeasurements& before, const NamedMeasurements& after) {
    Section section{.key = "window", .opens_report = true};
    section.fields = {{"window", {{"before", window_record(before)}, {"after", window_record(after)}}}};
    section.blocks = {Note{.text = describe_window(before), .label = "Before"},
                      Note{.text = describe_window(after), .label = "After"}};
    return section;
}

Section window_section(const Analysis& analysis) {
    Section section{.key = "window", .title = "Window", .opens_report = true};
    section.fields = {{"window", window_record(*analysis.job)}};
    std::string text = describe_window(*analysis.job);
    if (!analysis.profile.job.run_directory.empty())
        text += ". Findings, waits and the counts of MPI calls need the whole run, and are left out.";
    section.blocks.emplace_back(Note{.text = text, .label = "Window"});
    return section;
}

}  // namespace mpiprof

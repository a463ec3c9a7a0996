// Finds ranks whose memory grows for as long as they run. Filling the arrays at the start, or once for a new
// phase, is no such growth.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "resolver/analysis/memory/memory.hpp"
#include "resolver/analysis/sections.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/measured_record.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

constexpr double least_growth_bytes = 32 << 20;
constexpr double least_growth_share = 0.2;

/// A shorter program may be doing nothing but its set-up.
constexpr std::int64_t shortest_growth_ns = 1'500'000'000;

struct MemoryGrowth {
    RankId rank;
    SeriesPoint from;
    SeriesPoint to;

    double bytes() const { return static_cast<double>(to.value) - static_cast<double>(from.value); }
    double seconds() const { return (static_cast<double>(to.time) - static_cast<double>(from.time)) / 1e9; }
};

/// From the point `first` on, each quarter of the run must add its part.
std::optional<MemoryGrowth> growth_after(const Rank& rank, RankId id, std::span<const SeriesPoint> points,
                                         std::size_t first) {
    const auto at = [&](std::size_t quarter) {
        return points[first + (points.size() - 1 - first) * quarter / 4];
    };
    const MemoryGrowth growth{id, at(0), at(4)};
    if (growth.bytes() <
        std::max(least_growth_bytes, least_growth_share * static_cast<double>(growth.from.value)))
        return std::nullopt;
    for (std::size_t quarter = 0; quarter < 4; ++quarter) {
        if (MemoryGrowth{id, at(quarter), at(quarter + 1)}.bytes() < growth.bytes() / 10) return std::nullopt;
    }
    double running_ns = growth.seconds() * 1e9;
    if (const Series* const waits = find_series(rank, series_names::core_wait)) {
        const std::vector<SeriesPoint> waited = waits->points.unpack();
        running_ns -=
            static_cast<double>(total_at(waited, growth.to.time) - total_at(waited, growth.from.time));
    }
    return running_ns >= shortest_growth_ns ? std::optional{growth} : std::nullopt;
}

/// It leaves out the set-up, which may take half of the run, and the clean-up at its end.
std::optional<MemoryGrowth> growth_of(const Rank& rank, RankId id) {
    const Series* const series = find_series(rank, memory_series);
    if (series == nullptr) return std::nullopt;
    std::vector<SeriesPoint> points = series->points.unpack();
    if (points.size() < 16 || points.front().time < 0) return std::nullopt;
    points.resize(points.size() - 2);
    const std::optional<MemoryGrowth> growth = growth_after(rank, id, points, points.size() / 5);
    return growth ? growth : growth_after(rank, id, points, points.size() / 2);
}

std::string rough_duration(double seconds) {
    if (seconds < 120) return count_of(static_cast<std::uint64_t>(std::ceil(seconds)), "second");
    if (seconds < 7200) return count_of(static_cast<std::uint64_t>(seconds / 60), "minute");
    return count_of(static_cast<std::uint64_t>(std::min(seconds / 3600, 1e9)), "hour");
}

/// `growing` has the fastest first.
std::string describe_outlook(const Profile& profile, const std::vector<MemoryGrowth>& growing) {
    const std::string& name = profile.ranks[growing.front().rank].host;
    const std::vector<HostMemory> hosts = memory_by_host(profile, &name);
    if (hosts.empty() || hosts.front().limit_bytes <= hosts.front().peak_bytes) return "";
    double rate = 0;
    for (const MemoryGrowth& growth : growing)
        rate += profile.ranks[growth.rank].host == name ? growth.bytes() / growth.seconds() : 0;
    const auto room = static_cast<double>(hosts.front().limit_bytes - hosts.front().peak_bytes);
    return fmt::format(" At this rate, {} would be full after another {}.", name,
                       rough_duration(room / rate));
}

Finding growth_finding(const Analysis& analysis, const std::vector<MemoryGrowth>& growing) {
    Finding finding{.kind = "memory"};
    for (const MemoryGrowth& growth : growing)
        finding.ranks.push_back(analysis.profile.ranks[growth.rank].number);
    std::ranges::sort(finding.ranks);
    const MemoryGrowth& fastest = growing.front();
    const Rank& rank = analysis.profile.ranks[fastest.rank];
    const std::optional<TimeAxis>& axis = analysis.job->axis;
    const std::int64_t start_ns = axis ? axis->start_of(rank) : 0;
    if (axis)
        finding.window_ns = {axis->nearest_edge(start_ns + fastest.from.time),
                             axis->nearest_edge(start_ns + fastest.to.time)};
    const auto level = [&](const SeriesPoint& point) {
        return format_value(point.value, Unit::bytes) + " at " + format_duration(start_ns + point.time);
    };
    finding.problem = {
        .what =
            fmt::format("The memory of {} grows steadily{}: from {} to {}.{}", name_ranks(finding.ranks),
                        growing.size() > 1 ? ", most on rank " + std::to_string(rank.number) : "",
                        level(fastest.from), level(fastest.to), describe_outlook(analysis.profile, growing)),
        .remedy =
            "Unless the program is meant to keep that data, this is a leak. --tool=massif shows which calls "
            "allocate it, and --tool=memcheck which of it is lost."};
    return finding;
}

}  // namespace

Section memory_growth_section(const Analysis& analysis) {
    Section section{.key = "memory-growth"};
    // valgrind's own memory grows with the code that it has run.
    if (tool_info(analysis.profile.job.tool).uses_valgrind) return section;
    std::vector<MemoryGrowth> growing;
    for (const RankCost& row : analysis.summary.ranks) {
        if (const auto growth = growth_of(analysis.profile.ranks[row.rank], row.rank))
            growing.push_back(*growth);
    }
    std::ranges::stable_sort(growing, std::greater{}, &MemoryGrowth::bytes);
    if (!growing.empty()) section.findings.push_back(growth_finding(analysis, growing));
    return section;
}

}  // namespace mpiprof

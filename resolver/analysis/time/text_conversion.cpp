// Finds the time that goes into turning numbers into text for a file, or back, in a buffer of the program's.
// The same inside fprintf or Fortran's write is a part of the I/O.
#include <fmt/format.h>

#include <algorithm>

#include "resolver/analysis/losses.hpp"
#include "resolver/analysis/time/io_findings.hpp"
#include "resolver/analysis/time/job_delay.hpp"
#include "resolver/analysis/time/main_thread.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// No conversion is slower than this. With fewer bytes in files, the text was for something else.
constexpr std::int64_t most_ns_per_text_byte = 200;

bool converts_text(const Analysis& analysis, FunctionId function) {
    return analysis.summary.roles[function] == Role::system &&
           is_one_of(plain_libc_name(analysis.symbols.functions[function].name),
                     {"sprintf", "snprintf", "vsprintf", "vsnprintf", "sscanf", "strtod", "strtof", "atof"});
}

/// The parts of the main thread's computing that lie in such a call.
std::vector<RunningTime> conversions_of(const Analysis& analysis, const MainThreads& threads, RankId id) {
    const Profile& profile = analysis.profile;
    const MainThread thread = threads.of(profile.ranks[id], profile.costs.get(id)).value_or(MainThread{});
    const auto is_converting = [&](LocationId location) {
        return location &&
               converts_text(analysis, analysis.symbols.locations[location].frames.back().function);
    };
    std::vector<RunningTime> times = thread.running;
    std::erase_if(times, [&](const RunningTime& time) {
        return thread.part_of(time) != &WallTime::compute ||
               std::ranges::none_of(locations_of(profile, time.stack), is_converting);
    });
    return times;
}

/// Saves most jobs the look at each rank.
bool may_convert_much(const Analysis& analysis) {
    const Summary& summary = analysis.summary;
    Cost cost = 0;
    for (const FunctionCost& row : summary.functions)
        cost += converts_text(analysis, row.function) ? row.total.value_or(0) : 0;
    return cost > 0 && cost >= summary.cost.total / std::ssize(summary.ranks) / 100;
}

std::int64_t bytes_of_files(const Analysis& analysis) {
    std::int64_t bytes = 0;
    for (const RankCost& row : analysis.summary.ranks) {
        const WatchRecord watch = watch_of(analysis.profile.ranks[row.rank]).value_or(WatchRecord{});
        const FileTraffic traffic = watch.traffic.value_or(FileTraffic{});
        bytes += std::min(traffic.read_bytes + traffic.written_bytes, (INT64_MAX - bytes) / 2);
    }
    return bytes;
}

}  // namespace

std::optional<Finding> find_text_conversion(const Analysis& analysis) {
    if (!analysis.summary.is_watched || !may_convert_much(analysis)) return std::nullopt;
    const MainThreads threads{
        {analysis.profile, analysis.symbols, analysis.view, {}, analysis.summary.roles}};
    const std::optional<JobDelay> delay = find_delay(analysis, [&](const RankCost& row) {
        std::int64_t ns = 0;
        for (const RunningTime& time : conversions_of(analysis, threads, row.rank)) ns += time.ns;
        return ns;
    });
    if (!delay) return std::nullopt;
    const std::int64_t bytes = bytes_of_files(analysis);
    if (delay->lost_ns / most_ns_per_text_byte * std::ssize(delay->ranks) > bytes) return std::nullopt;

    Origins origins{analysis};
    for (const RunningTime& time : conversions_of(analysis, threads, delay->worst))
        origins.add(locations_of(analysis.profile, time.stack), time.ns);
    Finding finding{.kind = "io", .lost_ns = delay->lost_ns, .ranks = delay->ranks};
    finding.problem = {
        .what = fmt::format("{} converting between numbers and text{}{}. This counts as compute, and the job "
                            "reads and writes {} of files.",
                            describe_loss(delay->lost_ns, job_wall_ns(analysis)), describe_who(*delay),
                            origins.describe_longest(finding.function),
                            format_size(static_cast<std::uint64_t>(bytes))),
        .remedy = "If the text is for those files, use a binary format, or write less often."};
    return finding;
}

}  // namespace mpiprof

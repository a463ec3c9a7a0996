#include "resolver/analysis/memory/memory.hpp"

#include <fmt/format.h>

#include <csignal>
#include <map>

#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

std::string size_text(std::int64_t bytes) {
    return format_size(static_cast<std::uint64_t>(bytes));
}

/// Ranks reach their peaks at different times, so their courses are added up, and not their peaks.
class HostCourse {
public:
    void add(const Rank& rank, const MemoryUse& use) {
        most_shared_ = std::max(most_shared_, use.shared_bytes);
        const auto series = std::ranges::find(rank.series, memory_series, &Series::name);
        if (series == rank.series.end()) return;
        std::int64_t level = 0;
        std::int64_t start = 0;
        for (const auto& [end, bytes] : series->points.unpack()) {
            const std::int64_t own =
                std::max<std::int64_t>(std::min(bytes, use.peak_bytes) - use.shared_bytes, 0);
            if (own != level) changes_.emplace_back(start, own - level);
            level = own;
            start = end;
        }
        changes_.emplace_back(start, -level);
    }

    std::int64_t peak() {
        std::ranges::sort(changes_);
        std::int64_t level = 0;
        std::int64_t highest = 0;
        for (const auto& [time, change] : changes_) highest = std::max(highest, level += change);
        return highest + most_shared_;
    }

private:
    std::vector<std::pair<std::int64_t, std::int64_t>> changes_;  ///< the time, and the bytes more
    std::int64_t most_shared_ = 0;
};

HostMemory add_up_host(const std::string& name, std::span<const Rank* const> ranks) {
    HostMemory host{.host = name};
    HostCourse course;
    for (const Rank* rank : ranks) {
        const std::optional<MemoryUse> use = memory_of(*rank);
        if (!use) continue;
        course.add(*rank, *use);
        host.ranks.push_back(rank->number);
        host.swapped_bytes += use->swapped_bytes;
        host.limit_bytes = use->limit_bytes;
        host.is_cgroup_limit = use->is_cgroup_limit;
        if (use->peak_bytes <= host.largest_bytes) continue;
        host.largest_rank = rank->number;
        host.largest_bytes = use->peak_bytes;
    }
    host.peak_bytes = std::max(course.peak(), host.largest_bytes);
    return host;
}

}  // namespace

std::string HostMemory::describe_use() const {
    return fmt::format(
        fmt::runtime(is_cgroup_limit ? "{} of the {} that the job may use there" : "{} of its {}"),
        size_text(peak_bytes), size_text(limit_bytes));
}

std::string HostMemory::remedy() const {
    return std::string{is_cgroup_limit ? "Ask the batch system for more memory (Slurm: --mem), or run"
                                       : "Run"} +
           " fewer ranks on each host. To see what allocates the memory, run a smaller case with --tool=massif.";
}

std::vector<HostMemory> memory_by_host(const Profile& profile, const std::string* only_host) {
    std::map<std::string, std::vector<const Rank*>> ranks_by_host;
    for (const Rank& rank : profile.ranks) {
        if (only_host == nullptr || rank.host == *only_host) ranks_by_host[rank.host].push_back(&rank);
    }
    std::vector<HostMemory> hosts;
    for (const auto& [name, ranks] : ranks_by_host) {
        if (HostMemory host = add_up_host(name, ranks); !host.ranks.empty()) hosts.push_back(std::move(host));
    }
    return hosts;
}

std::optional<KillEvidence> explain_kill(const Profile& profile, const Rank& rank) {
    const bool is_killed = rank.signal == SIGKILL;
    if (!is_killed && rank.exit_code != 128 + SIGKILL) return std::nullopt;
    const OomKill kill = memory_of(rank).value_or(MemoryUse{}).oom_kill;
    if (kill != OomKill::counted && !is_killed) return std::nullopt;
    if (kill != OomKill::counted && kill != OomKill::none) {
        return KillEvidence{
            OomKill::unknown,
            "the run does not show who sent it: the kernel when memory ran out, a batch system or a user",
            "on that host, look at dmesg | grep -i 'killed process', and read the batch system's messages"};
    }
    const HostMemory host = memory_by_host(profile, &rank.host).front();
    const std::string largest = fmt::format("rank {} was the largest on {}, with {}", host.largest_rank,
                                            host.host, size_text(host.largest_bytes));
    if (kill == OomKill::counted) {
        return KillEvidence{
            kill,
            fmt::format(
                "the kernel's out-of-memory killer ended it; {}, and the ranks there held at least {}",
                largest, host.describe_use()),
            host.remedy()};
    }
    return KillEvidence{
        kill, "it was not the kernel's out-of-memory killer, which ended no process then; " + largest,
        "look for the sender in the batch system's messages, and for kill or raise in the program"};
}

}  // namespace mpiprof

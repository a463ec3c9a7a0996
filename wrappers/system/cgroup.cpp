#include "wrappers/system/cgroup.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

/// The folders of this process's group and of those around it, the innermost first. In version 1 each
/// controller has a tree of its own; version 2 has one tree, and its line names no controller.
std::vector<std::filesystem::path> cgroup_folders(std::string_view controller) {
    const std::string groups = file_text("/proc/self/cgroup");
    std::filesystem::path root = "/sys/fs/cgroup";
    std::filesystem::path own;
    for (const std::string_view line : split(groups, '\n')) {
        const std::vector<std::string_view> fields = split(line, ':');
        if (fields.size() < 3) continue;
        const bool has_own_tree = std::ranges::count(split(fields[1], ','), controller) != 0;
        if (has_own_tree || fields[1].empty()) own = line.substr(fields[0].size() + fields[1].size() + 2);
        if (!has_own_tree) continue;
        root /= controller;
        break;
    }
    std::vector folders{root};
    for (const std::filesystem::path& name : own.relative_path()) folders.push_back(folders.back() / name);
    std::ranges::reverse(folders);
    return folders;
}

/// A group without a limit has the word "max", or -1.
void tighten(std::optional<std::int64_t>& limit, std::optional<std::int64_t> other) {
    if (other > 0 && (!limit || other < limit)) limit = other;
}

std::optional<std::int64_t> thousandths(std::optional<std::int64_t> part, std::optional<std::int64_t> whole) {
    return part && whole && *whole > 0 ? std::optional{*part * 1000 / *whole} : std::nullopt;
}

}  // namespace

std::optional<std::int64_t> cgroup_memory_limit() {
    std::optional<std::int64_t> limit;
    for (const std::filesystem::path& folder : cgroup_folders("memory")) {
        for (const char* const name : {"memory.max", "memory.limit_in_bytes"})
            tighten(limit, number_after("", file_text(folder / name)));
    }
    return limit;
}

std::optional<std::int64_t> cgroup_cpu_quota() {
    std::optional<std::int64_t> quota;
    for (const std::filesystem::path& folder : cgroup_folders("cpu")) {
        const std::string both = file_text(folder / "cpu.max");
        tighten(quota, thousandths(number_after("", both), number_after("", split(both, ' ').back())));
        tighten(quota, thousandths(number_after("", file_text(folder / "cpu.cfs_quota_us")),
                                   number_after("", file_text(folder / "cpu.cfs_period_us"))));
    }
    return quota;
}

std::filesystem::path oom_counter_file() {
    const std::vector<std::filesystem::path> folders = cgroup_folders("memory");
    for (const std::filesystem::path& folder : folders) {
        if (number_after("oom_kill ", file_text(folder / "memory.events"))) return folder / "memory.events";
    }
    // In version 1, a group does not count the victims in the groups inside it.
    const std::filesystem::path own = folders.front() / "memory.oom_control";
    return number_after("oom_kill ", file_text(own)) ? own : "/proc/vmstat";
}

}  // namespace mpiprof

// The memory of the largest rank and of the fullest host, and a finding for hosts that nearly ran out.
#include <fmt/format.h>

#include "resolver/analysis/memory/memory.hpp"
#include "resolver/analysis/sections.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

constexpr double nearly_full = 0.9;

/// Less may be pages that the program never touches again.
constexpr double notable_swapped_share = 0.1;

bool is_swapping(const HostMemory& host) {
    return static_cast<double>(host.swapped_bytes) >
           notable_swapped_share * static_cast<double>(host.peak_bytes);
}

bool is_short_of_memory(const HostMemory& host) {
    return host.share_of_limit() >= nearly_full || is_swapping(host);
}

DataTable host_memory_table(const std::vector<HostMemory>& hosts, const View& view) {
    TableOf<HostMemory> table{"host_memory", hosts};
    table.add({"host", "host", Unit::text}, &HostMemory::host);
    table.add({"ranks", "ranks", Unit::ranks}, &HostMemory::ranks);
    table.add(
        {"peak_bytes", "peak", Unit::bytes, "Of all its ranks at one time; what they share counts once"},
        &HostMemory::peak_bytes);
    table.add({"limit_bytes", "limit", Unit::bytes, "The host's memory, or what the job may use of it"},
              &HostMemory::limit_bytes);
    table.add({"limit_of"}, [](const HostMemory& host) { return host.is_cgroup_limit ? "cgroup" : "host"; });
    table.add({"swapped_bytes", "", Unit::bytes}, &HostMemory::swapped_bytes);
    table.add({"largest_rank", "largest rank", Unit::id}, &HostMemory::largest_rank);
    table.add({"largest_bytes", "its peak", Unit::bytes}, &HostMemory::largest_bytes);
    table.usual_rows = 8;
    table.noun = "host";
    if (!view.shows(Grouping::rank) || hosts.size() < 2) table.widget = Widget::hidden;
    return table;
}

Note memory_note(const std::vector<HostMemory>& hosts) {
    const HostMemory& fullest = hosts.front();
    const HostMemory& with_largest = *std::ranges::max_element(hosts, {}, &HostMemory::largest_bytes);
    if (fullest.ranks.size() == 1 && &fullest == &with_largest)
        return {.text = fmt::format("rank {} on {} used up to {}", fullest.largest_rank, fullest.host,
                                    fullest.describe_use()),
                .label = "Memory"};
    return {.text = fmt::format("up to {} on rank {}; {}{} held {}",
                                format_value(with_largest.largest_bytes, Unit::bytes),
                                with_largest.largest_rank, fullest.host,
                                hosts.size() > 1 ? ", the fullest host," : "", fullest.describe_use()),
            .label = "Memory"};
}

/// `hosts` are those that are short of memory, the fullest first.
Finding memory_finding(const std::vector<HostMemory>& hosts) {
    const HostMemory& fullest = hosts.front();
    std::string what =
        fmt::format("{} nearly ran out of memory: its ranks held {}", fullest.host, fullest.describe_use());
    if (is_swapping(fullest))
        what += ", and the kernel moved " + format_value(fullest.swapped_bytes, Unit::bytes) +
                " to the swap space";
    what += fmt::format(". Rank {} was the largest, with {}.", fullest.largest_rank,
                        format_value(fullest.largest_bytes, Unit::bytes));
    if (hosts.size() > 1) what += " It is similar on " + count_of(hosts.size() - 1, "other host") + '.';
    Finding finding{.kind = "memory", .problem = {.what = what, .remedy = fullest.remedy()}};
    for (const HostMemory& host : hosts)
        finding.ranks.insert(finding.ranks.end(), host.ranks.begin(), host.ranks.end());
    std::ranges::sort(finding.ranks);
    return finding;
}

}  // namespace

Section memory_section(const Analysis& analysis) {
    const View& view = analysis.view;
    // valgrind's own memory is several times the program's.
    if (tool_info(analysis.profile.job.tool).uses_valgrind) return {};
    std::vector<HostMemory> hosts = memory_by_host(analysis.profile);
    std::erase_if(hosts, [&](const HostMemory& host) {
        return std::ranges::none_of(host.ranks, [&](RankNumber rank) { return view.ranks.contains(rank); });
    });
    if (hosts.empty()) return {};
    std::ranges::stable_sort(hosts, std::greater{}, &HostMemory::share_of_limit);
    Section section{.key = "memory", .title = "Memory", .blocks = {host_memory_table(hosts, view)}};
    if (view.shows(Grouping::function) || view.shows(Grouping::rank))
        section.blocks.emplace_back(memory_note(hosts));

    // A rank that the kernel has killed has a finding of its own.
    for (const Rank& rank : analysis.profile.ranks) {
        if (rank.exit_code == 0 || memory_of(rank).value_or(MemoryUse{}).oom_kill != OomKill::counted)
            continue;
        return section;
    }
    std::erase_if(hosts, std::not_fn(is_short_of_memory));
    if (!hosts.empty()) section.findings.push_back(memory_finding(hosts));
    return section;
}

}  // namespace mpiprof

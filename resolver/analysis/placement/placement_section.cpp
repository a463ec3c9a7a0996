// The cores of each rank, and the findings for threads that had to share them.
#include <fmt/format.h>

#include <cmath>
#include <map>

#include "resolver/analysis/losses.hpp"
#include "resolver/analysis/placement/crowding.hpp"
#include "resolver/analysis/placement/rank_columns.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/import/run/resources.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

struct CrowdedHost {
    std::string name;
    Crowding crowding;
    std::uint32_t most_threads = 0;  ///< of one rank
};

std::vector<CrowdedHost> crowded_hosts(const Analysis& analysis) {
    std::map<std::string, std::vector<const Rank*>> by_host;
    for (const Rank& rank : analysis.profile.ranks) by_host[rank.host].push_back(&rank);
    std::vector<CrowdedHost> hosts;
    for (const auto& [name, ranks] : by_host) {
        std::vector<PlacedRank> placed;
        for (const Rank* rank : ranks) {
            if (auto placement = placement_of(*rank)) placed.push_back({rank->number, std::move(*placement)});
        }
        std::optional<Crowding> crowding = find_crowding(placed, least_share_of_finding);
        const auto is_chosen = [&](RankNumber rank) { return analysis.view.ranks.contains(rank); };
        if (!crowding || std::ranges::none_of(crowding->ranks, is_chosen)) continue;
        const std::uint32_t most = std::ranges::max_element(placed, {}, &PlacedRank::threads)->threads();
        hosts.push_back({name, std::move(*crowding), most});
    }
    std::ranges::stable_sort(hosts, std::greater{},
                             [](const CrowdedHost& host) { return host.crowding.explained_share(); });
    return hosts;
}

/// More cores shorten a job only until the rank that waits least has nothing left to wait for.
std::int64_t least_waiting_ns(const Summary& summary) {
    std::int64_t least = INT64_MAX;
    for (const RankCost& rank : summary.ranks) {
        if (const auto& time = rank.wall)
            least = std::min(
                least, time->core_wait + time->mpi + time->openmp_wait + time->blocked + time->unmeasured);
    }
    return least;
}

/// Every job shares its cores with its launcher while it starts, and a rank that is held up while it waits in
/// MPI loses little. So where the job itself has cores enough, only the waiting in its own code counts. That
/// of another OpenMP thread shows as the main thread's waiting for it.
std::int64_t most_lost_ns(const Summary& summary, Crowding::Cause cause) {
    const bool has_enough = cause == Crowding::Cause::other_programs || cause == Crowding::Cause::unknown;
    if (!has_enough || !summary.wall) return least_waiting_ns(summary);
    std::int64_t longest_ns = 0;
    for (const RankCost& rank : summary.ranks) {
        if (const auto& time = rank.wall)
            longest_ns = std::max(longest_ns, time->core_wait + time->openmp_wait);
    }
    return std::min(least_waiting_ns(summary), longest_ns);
}

/// "4 ranks", "2 threads of rank 0", "8 threads of ranks 0-3"
std::string name_threads(const Crowding& crowding) {
    if (crowding.threads == crowding.sharing_ranks.size()) return count_of(crowding.threads, "rank");
    return count_of(crowding.threads, "busy thread") + " of " + name_ranks(crowding.sharing_ranks);
}

/// The launcher's own option, where the run has recorded it.
std::string binding_remedy(const JobDescription& job, std::uint32_t threads) {
    const std::string cores = threads == 1 ? "a core" : count_of(threads, "core");
    std::string option = job.binding_option;
    if (option.empty()) return "Let the launcher bind each rank to " + cores + " of its own.";
    option.replace(std::min(option.find("{}"), option.size()), 2, std::to_string(threads));
    return "Give each rank " + cores + " of its own: " + option;
}

Problem explain_crowding(const CrowdedHost& host, const JobDescription& job) {
    using enum Crowding::Cause;
    const Crowding& crowding = host.crowding;
    const std::string threads = name_threads(crowding);
    const std::string cores = fmt::format("{:g} core{}", crowding.cores, crowding.cores == 1 ? "" : "s");
    const auto fitting = static_cast<std::size_t>(crowding.cores);
    const std::string fewer =
        host.most_threads > 1 && fitting >= crowding.ranks.size()
            ? fmt::format("Run with OMP_NUM_THREADS={}", fitting / crowding.ranks.size())
            : fmt::format("Run at most {} on each host",
                          count_of(std::max<std::size_t>(fitting / host.most_threads, 1), "rank"));
    const std::string confined =
        fmt::format("{} share {} (number{} {}) on {}, although the job may use enough cores there.", threads,
                    cores, crowding.cores == 1 ? "" : "s", crowding.cpus, host.name);
    switch (crowding.cause) {
        case too_many_threads:
            return {.what = fmt::format("{} share {} on {}.", threads, cores, host.name),
                    .remedy = fewer + ", or ask for more cores."};
        case quota:
            return {.what = fmt::format("{} run on {}, where the job's cgroup allows the CPU time of {}.",
                                        threads, host.name, cores),
                    .remedy = fewer + ", or raise the CPU limit of the job or its container."};
        case launcher_binding: return {.what = confined, .remedy = binding_remedy(job, host.most_threads)};
        case own_binding:
            return {
                .what = confined + " The launcher gave the rank enough, and its threads were bound later.",
                .remedy =
                    "Run with OMP_PLACES=cores OMP_PROC_BIND=spread, and unset GOMP_CPU_AFFINITY and KMP_AFFINITY."};
        case other_programs:
            return {
                .what = fmt::format("processes that were not measured ran on the cores of {}.",
                                    name_ranks(crowding.ranks, {host.name})),
                .remedy =
                    tool_info(job.tool).needs_core
                        ? job.tool +
                              " is one of them. A lower --frequency leaves the ranks more of their cores."
                        : "Look for them with top on that host, or ask for a whole node (Slurm: --exclusive)."};
        case unknown: break;
    }
    return {
        .what = fmt::format("{} had enough cores, but {} not always spread over them.",
                            name_ranks(crowding.ranks, {host.name}),
                            crowding.threads == crowding.sharing_ranks.size() ? "were" : "the threads were"),
        .remedy = binding_remedy(job, host.most_threads)};
}

const char* kind_of(Crowding::Cause cause) {
    using enum Crowding::Cause;
    return cause == too_many_threads || cause == quota || cause == other_programs ? "oversubscribed"
                                                                                  : "binding";
}

/// One for each cause, worded for the host where it is worst.
std::vector<Finding> crowding_findings(const Analysis& analysis) {
    std::map<Crowding::Cause, std::vector<CrowdedHost>> by_cause;
    for (CrowdedHost& host : crowded_hosts(analysis))
        by_cause[host.crowding.cause].push_back(std::move(host));
    std::vector<Finding> findings;
    for (const auto& [cause, hosts] : by_cause) {
        const std::int64_t wall_ns = job_wall_ns(analysis);
        const std::int64_t lost_ns = std::min<std::int64_t>(
            std::llround(hosts.front().crowding.explained_share() * static_cast<double>(wall_ns)),
            most_lost_ns(analysis.summary, cause));
        if (!is_worth_a_finding(lost_ns, wall_ns)) continue;
        Finding finding{.kind = kind_of(cause),
                        .problem = explain_crowding(hosts.front(), analysis.profile.job),
                        .lost_ns = lost_ns};
        finding.problem.what.insert(0, describe_loss(lost_ns, wall_ns) + " waiting for a core: ");
        if (hosts.size() > 1)
            finding.problem.what += " It is similar on " + count_of(hosts.size() - 1, "other host") + '.';
        for (const CrowdedHost& host : hosts)
            finding.ranks.insert(finding.ranks.end(), host.crowding.ranks.begin(), host.crowding.ranks.end());
        std::ranges::sort(finding.ranks);
        findings.push_back(std::move(finding));
    }
    return findings;
}

DataTable core_map(const Analysis& analysis) {
    struct Row {
        std::string host;
        PlacedRank rank;
    };
    std::vector<Row> rows;
    for (const RankCost& cost : analysis.summary.ranks) {
        const Rank& rank = analysis.profile.ranks[cost.rank];
        if (auto placement = placement_of(rank))
            rows.push_back({rank.host, {rank.number, std::move(*placement)}});
    }
    TableOf<Row> table{"", std::move(rows)};
    table.add({"", "rank", Unit::rank}, [](const Row& row) { return row.rank.number; });
    table.add({"", "host", Unit::text}, &Row::host);
    // As lists of ranks, they are never shortened.
    table.add({"", "cores", Unit::ranks}, [](const Row& row) { return row.rank.placement.allowed_cpus; });
    table.add({"", "threads", Unit::count}, [](const Row& row) { return row.rank.threads(); });
    table.add({"", "job's cores", Unit::count}, [](const Row& row) { return row.rank.placement.job_cpus; });
    table.add({"", "waiting", Unit::share, "", 1}, [](const Row& row) { return row.rank.waiting_share(); });
    table.in_json = false;
    table.widget = Widget::core_map;
    return table;
}

}  // namespace

void add_resource_columns(DataTable& ranks, const Analysis& analysis) {
    const auto rank_in = [&](std::size_t row) -> const Rank& {
        return analysis.profile.ranks[analysis.summary.ranks[row].rank];
    };
    const bool is_shown = analysis.view.shows(Grouping::rank);
    const auto add_cpus = [&](const char* key, const char* label, const char* meaning,
                              std::string CorePlacement::*list) {
        ranks.add_column({.key = key,
                          .label = is_shown ? label : "",
                          .unit = Unit::nested,
                          .meaning = meaning,
                          .dispensable = 5},
                         [=](std::size_t row) {
                             const std::string cpus =
                                 placement_of(rank_in(row)).value_or(CorePlacement{}).*list;
                             return cpus.empty() ? Cell{nullptr} : Cell{parse_cpus(cpus), elide(cpus, 16)};
                         });
    };
    ranks.add_column({.key = "peak_rss_bytes",
                      .label = is_shown ? "memory" : "",
                      .unit = Unit::bytes,
                      .meaning = "The peak of its largest process",
                      .dispensable = 4},
                     [=](std::size_t row) {
                         const std::optional<MemoryUse> use = memory_of(rank_in(row));
                         return use ? Json(use->peak_bytes) : Json();
                     });
    ranks.add_column({.key = "threads",
                      .label = is_shown ? "threads" : "",
                      .unit = Unit::id,
                      .meaning = "How many were busy at one time",
                      .dispensable = 4},
                     [=](std::size_t row) {
                         const std::optional<CorePlacement> placement = placement_of(rank_in(row));
                         return placement ? Json(std::max(PlacedRank{.placement = *placement}.threads(), 1U))
                                          : Json();
                     });
    add_cpus("cpus", "cores", "The cores that its busy threads were allowed", &CorePlacement::allowed_cpus);
    add_cpus("cpus_used", "ran on", "The cores on which they were seen", &CorePlacement::used_cpus);
}

Section placement_section(const Analysis& analysis) {
    Section section{.key = "placement", .title = "Placement", .findings = crowding_findings(analysis)};
    if (analysis.view.explore) section.blocks.emplace_back(core_map(analysis));
    return section;
}

}  // namespace mpiprof

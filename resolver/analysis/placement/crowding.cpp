#include "resolver/analysis/placement/crowding.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

using Cpus = std::vector<std::uint32_t>;
using enum Crowding::Cause;

/// The busy threads that are allowed no core outside of `cpus`.
struct Confined {
    Cpus cpus;
    std::uint32_t threads = 0;
    std::set<const PlacedRank*> ranks;

    double threads_a_core() const {
        return threads / static_cast<double>(std::max<std::size_t>(cpus.size(), 1));
    }
};

/// One for each set of cores that some thread is allowed, and last one for all of them together.
std::vector<Confined> confined_threads(std::span<const PlacedRank> ranks) {
    std::map<std::string, Confined> exactly;
    for (const PlacedRank& rank : ranks) {
        for (const auto& [cpus, threads] : rank.placement.busy_threads) {
            exactly[cpus].threads += threads;
            exactly[cpus].ranks.insert(&rank);
        }
    }
    std::vector<Confined> sets;
    std::set<std::uint32_t> all;
    for (auto& [list, group] : exactly) {
        sets.push_back({group.cpus = parse_cpus(list)});
        all.insert(group.cpus.begin(), group.cpus.end());
    }
    sets.push_back({{all.begin(), all.end()}});
    for (Confined& set : sets) {
        for (const auto& [list, group] : exactly) {
            if (!std::ranges::includes(set.cpus, group.cpus)) continue;
            set.threads += group.threads;
            set.ranks.insert(group.ranks.begin(), group.ranks.end());
        }
    }
    return sets;
}

Crowding crowding_of(Crowding::Cause cause, const std::set<const PlacedRank*>& concerned,
                     const Confined& set) {
    Crowding crowding{.cause = cause,
                      .threads = set.threads,
                      .cpus = format_ranks(set.cpus),
                      .cores = static_cast<double>(set.cpus.size())};
    for (const PlacedRank* rank : concerned) {
        crowding.ranks.push_back(rank->number);
        crowding.waiting_share += rank->waiting_share() / static_cast<double>(concerned.size());
    }
    for (const PlacedRank* rank : set.ranks) crowding.sharing_ranks.push_back(rank->number);
    return crowding;
}

/// Threads that take turns by themselves share a core without waiting, so only sets that waited count.
std::optional<Crowding> find_narrow_binding(std::span<const Confined> sets, double least_share) {
    const Confined* worst = nullptr;
    std::set<const PlacedRank*> concerned;
    for (const Confined& set : sets) {
        if (set.threads <= set.cpus.size() ||
            crowding_of(unknown, set.ranks, set).waiting_share < least_share)
            continue;
        if (worst == nullptr || set.threads_a_core() > worst->threads_a_core()) worst = &set;
        if (&set != &sets.back() || concerned.empty()) concerned.insert(set.ranks.begin(), set.ranks.end());
    }
    if (worst == nullptr) return std::nullopt;
    const PlacedRank& first = **worst->ranks.begin();
    const bool had_enough =
        worst->ranks.size() == 1 && parse_cpus(first.placement.given_cpus).size() >= first.threads();
    return crowding_of(had_enough ? own_binding : launcher_binding, concerned, *worst);
}

/// Whether more ran on the rank's cores than the job's own threads explain.
bool shares_with_others(const PlacedRank& rank, std::span<const PlacedRank> all) {
    const Cpus own = parse_cpus(rank.placement.allowed_cpus);
    double foreign_cores = static_cast<double>(rank.placement.load.value_or(0)) / 1000;
    for (const auto& [number, other] : all) {
        const Cpus cpus = parse_cpus(other.allowed_cpus);
        if (other.watched_ns > 0 && std::ranges::find_first_of(cpus, own) != cpus.end())
            foreign_cores -= static_cast<double>(other.run_ns) / static_cast<double>(other.watched_ns);
    }
    return foreign_cores >= rank.waiting_share() / 2;
}

}  // namespace

std::uint32_t PlacedRank::threads() const {
    std::uint32_t sum = 0;
    for (const ThreadGroup& group : placement.busy_threads) sum += group.threads;
    return sum;
}

double PlacedRank::waiting_share() const {
    if (placement.watched_ns <= 0) return 0;
    return std::min(1.0, static_cast<double>(placement.wait_ns) / static_cast<double>(placement.watched_ns));
}

std::optional<Crowding> find_crowding(std::span<const PlacedRank> ranks, double least_share) {
    std::set<const PlacedRank*> waiting;
    for (const PlacedRank& rank : ranks) {
        if (rank.waiting_share() >= least_share && rank.threads() != 0) waiting.insert(&rank);
    }
    if (waiting.empty()) return std::nullopt;
    const PlacedRank& worst = **std::ranges::max_element(waiting, {}, &PlacedRank::waiting_share);
    const std::vector<Confined> sets = confined_threads(ranks);
    const Confined& all = sets.back();

    // A batch system may give each rank a cgroup of its own.
    const auto job_cores =
        static_cast<double>(std::max<std::size_t>(worst.placement.job_cpus, all.cpus.size()));
    const double quota_cores =
        worst.placement.quota ? static_cast<double>(*worst.placement.quota) / 1000 : job_cores;
    if (all.threads > std::min(job_cores, quota_cores)) {
        Crowding crowding = crowding_of(quota_cores < job_cores ? quota : too_many_threads, all.ranks, all);
        crowding.cores = std::min(job_cores, quota_cores);
        return crowding;
    }
    if (auto crowding = find_narrow_binding(sets, least_share)) return crowding;
    return crowding_of(shares_with_others(worst, ranks) ? other_programs : unknown, waiting, all);
}

std::vector<std::uint32_t> parse_cpus(std::string_view list) {
    Cpus cpus;
    for (const std::string_view range : split(list, ',')) {
        const std::vector ends = split(range, '-');
        const std::optional first = parse_integer<std::uint16_t>(ends.front());
        const std::optional last = parse_integer<std::uint16_t>(ends.back());
        if (!first || !last || (!cpus.empty() && *first <= cpus.back())) return {};
        for (std::uint32_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
    }
    return cpus;
}

}  // namespace mpiprof

#include "resolver/analysis/waits/wait_graph.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>

#include "resolver/analysis/waits/turns.hpp"
#include "resolver/import/kinds.hpp"
#include "resolver/import/run/instance_tallies.hpp"
#include "resolver/import/run/watch_kinds.hpp"

namespace mpiprof {
namespace {

/// A sample may miss a site's time by chance. One that misses more than this says nothing about the rest.
constexpr double largest_scale = 4;

/// A sample that must shrink by more than this to fit the exact time has seen calls several times over.
constexpr double partly_seen_scale = 0.85;

/// Of the late rank's step. A rank that did less than this had no step of its own.
constexpr double least_own_step = 0.02;

/// A late rank with so much of the delays before one call site is explained apart from the others.
constexpr double own_delay_share = 0.1;
constexpr std::int64_t least_samples_of_own_delay = 30;

/// Of all direct waiting, for a delay to be worth reading whole profiles.
constexpr double important_delay_share = 0.01;

/// One call, and the matched instance among those it completed that waited longest.
struct MatchedCall {
    const Instance* instance = nullptr;
    double weight = 0;  ///< the number of calls that it stands for

    bool is_certain() const { return weight <= 1; }
    CallSiteId site() const { return {instance->kept.site}; }
};

/// A rank that is late for an exchange is late both as a sender and as a receiver. Its start as a sender is
/// what others need, unless it had started long ago and was only away from MPI.
double rank_among_causes(const Instance& one) {
    if (one.late == nullptr) return 0;
    const bool awaited_start = one.late->kept.started_ns() > one.kept.entered_ns();
    const double preference = one.late->kept.kind != InstanceKind::send ? 1 : awaited_start ? 1.1 : 0.9;
    return preference * static_cast<double>(one.wait_ns);
}

std::vector<MatchedCall> matched_calls(const std::vector<Instance>& instances) {
    std::vector<const Instance*> matched;
    for (const Instance& one : instances) {
        if (one.match_chance > 0 && one.kept.is_of_main_thread) matched.push_back(&one);
    }
    std::ranges::stable_sort(matched, {}, [](const Instance* one) { return one->kept.left_ns; });
    std::vector<MatchedCall> calls;
    for (const Instance* const one : matched) {
        const double weight = 1 / double{one->match_chance};
        if (calls.empty() || calls.back().instance->kept.left_ns != one->kept.left_ns)
            calls.push_back({one, weight});
        MatchedCall& call = calls.back();
        call.weight = std::min(call.weight, weight);
        if (rank_among_causes(*one) > rank_among_causes(*call.instance)) call.instance = one;
    }
    return calls;
}

/// The calls at one site of one rank that could have been missed, and the exact time that they stand for.
class SampledCalls {
public:
    void add(MatchedCall& call) { calls_.push_back(&call); }

    /// The weights alone would estimate the time, which is known exactly. So only the share of the waiting is
    /// left to chance. Returns the time that is now divided.
    double scale_to(double wall_ns, bool has_many_requests) {
        const double sampled_ns = time_of(calls_);
        if (sampled_ns <= 0) return 0;
        const double factor = std::min(wall_ns / sampled_ns, largest_scale);
        if (has_many_requests && factor < partly_seen_scale) {
            keep_latest_peers(factor);
        } else {
            for (MatchedCall* const call : calls_) call->weight *= factor;
        }
        return factor * sampled_ns;
    }

private:
    using Calls = std::vector<MatchedCall*>;

    static double length_of(const MatchedCall* call) {
        return static_cast<double>(std::max<std::int64_t>(call->instance->kept.call_ns, 1));
    }

    static double time_of(const Calls& calls) {
        double ns = 0;
        for (const MatchedCall* const call : calls) ns += call->weight * length_of(call);
        return ns;
    }

    /// Where a call's messages have different numbers, each is kept apart from the others. Then the sample
    /// has a call once for each of its peers, and only the latest peer shows the whole wait. So among calls
    /// of a similar length, this keeps the `share` that waited most.
    void keep_latest_peers(double share) {
        std::map<int, Calls> by_length;
        for (MatchedCall* const call : calls_) by_length[std::ilogb(length_of(call))].push_back(call);
        for (auto& [length, alike] : by_length) {
            std::ranges::stable_sort(alike, std::greater{}, [](const MatchedCall* call) {
                return static_cast<double>(call->instance->wait_ns) / length_of(call);
            });
            double left_ns = share * time_of(alike);
            for (MatchedCall* const call : alike) {
                call->weight = std::clamp(left_ns / length_of(call), 0.0, call->weight);
                left_ns -= call->weight * length_of(call);
            }
        }
    }

    Calls calls_;
};

void scale_site(SiteTime& site, const std::vector<MatchedCall*>& calls, std::string_view name) {
    if (calls.empty()) return;
    SampledCalls sampled;
    std::vector<MatchedCall*> certain;
    double certain_ns = 0;
    for (MatchedCall* const call : calls) {
        call->is_certain() ? certain.push_back(call) : sampled.add(*call);
        certain_ns += call->is_certain() ? static_cast<double>(call->instance->kept.call_ns) : 0;
    }
    const bool has_many_requests = (name.ends_with("all") || name.ends_with("some")) &&
                                   calls.front()->instance->kept.kind != InstanceKind::collective;
    const double estimated_ns = sampled.scale_to(std::max(site.wall_ns - certain_ns, 0.0), has_many_requests);

    // Of a polling loop that was interrupted, an instance has only the last part.
    const bool polls = name.starts_with("MPI_Test") || name == "MPI_Iprobe" || name == "MPI_Improbe";
    const double most = polls && certain.size() == calls.size() ? largest_scale : 1;
    const double factor = certain_ns > 0 ? std::min(site.wall_ns / certain_ns, most) : 1;
    for (MatchedCall* const call : certain) call->weight = factor;
    site.estimated_ns = static_cast<float>(estimated_ns + std::max(factor - 1, 0.0) * certain_ns);
    site.divided_ns = static_cast<float>(estimated_ns + factor * certain_ns);
}

/// The standard lets none of them wait for another rank.
bool never_waits(std::string_view call) {
    const bool is_immediate =
        call.starts_with("MPI_I") && !call.ends_with("probe") && !call.starts_with("MPI_Intercomm");
    return is_immediate || call.starts_with("MPI_Start") || call == "MPI_Bsend";
}

/// Whether its time is transfer where it does not wait.
bool transfers(std::string_view call) {
    return call != "MPI_Finalize" && !is_mpi_io(call);
}

/// How much of a wait was the late rank's turn. A step that is much longer than the wait has run beside the
/// waiter's own.
double turn_within(std::int64_t wait_ns, std::int64_t step_ns) {
    const auto shorter_ns = static_cast<double>(std::min(wait_ns, step_ns));
    return shorter_ns * shorter_ns / std::max(static_cast<double>(step_ns), 1.0);
}

WaitKind kind_of_wait(InstanceKind kind) {
    if (kind == InstanceKind::collective) return WaitKind::collective;
    return kind == InstanceKind::send ? WaitKind::late_receiver : WaitKind::late_sender;
}

class GraphMaker {
public:
    GraphMaker(const Profile& profile, const Symbols& symbols, const Roles& roles)
        : profile_{profile}, symbols_{symbols}, paths_{profile, symbols, roles} {}

    WaitGraph make() && {
        read_ranks();
        if (graph_.ranks.empty()) return {};
        const double clock_error_ns = match_instances(instances_, hosts_.size());
        if (hosts_.size() > 1) graph_.clock_error_ns = clock_error_ns;

        std::vector<std::vector<MatchedCall>> calls;
        for (const std::vector<Instance>& instances : instances_) calls.push_back(matched_calls(instances));
        if (std::ranges::all_of(calls, &std::vector<MatchedCall>::empty)) return {};
        for (std::uint32_t rank = 0; rank < calls.size(); ++rank) {
            scale_to_exact_times(graph_.ranks[rank], calls[rank]);
            add_edges(graph_.ranks[rank], calls[rank]);
        }
        explain_delays();
        order_ranks();
        return std::move(graph_);
    }

private:
    struct DelayedEdge {
        DirectWait wait;
        std::uint32_t edge = 0;  ///< of the waiter's

        const Instance& late() const { return *wait.waiter->late; }
    };

    CallSiteId site_of(const std::string& call, LocationId location) {
        const auto [known, is_new] = sites_by_location_.try_emplace({location, call});
        if (!is_new) return known->second;
        const CallSite site{
            call, location ? std::optional{symbols_.locations[location].frames.front()} : std::nullopt};
        CallSiteId& id = site_ids_[site];
        if (!id) id = graph_.sites.add(site);
        return known->second = id;
    }

    /// Spawned ranks have a world of their own.
    void read_ranks() {
        for (const RankId id : profile_.ranks.ids()) {
            const Rank& rank = profile_.ranks[id];
            if (rank.spawned_by || !rank.tallies.contains(instance_tallies.name)) continue;
            if (rank.number >= profile_.ranks.size()) continue;
            graph_.ranks.resize(profile_.ranks.size());
            instances_.resize(profile_.ranks.size());
            late_ranks_.resize(profile_.ranks.size());
            graph_.ranks[rank.number].id = late_ranks_[rank.number].id = id;
            read_site_times(rank);
            read_instances(rank);
            read_excuses(rank);
        }
    }

    void read_site_times(const Rank& rank) {
        std::map<CallSiteId, double> times;
        for (const MpiTiming& timing : tallies_of(rank, mpi_tallies)) {
            if (!starts_mpi(timing.function))
                times[site_of(timing.function, timing.call_site)] += static_cast<double>(timing.wall_ns);
        }
        for (const auto& [site, ns] : times)
            graph_.ranks[rank.number].sites.push_back({site, static_cast<float>(ns)});
    }

    void read_excuses(const Rank& rank) {
        const WatchedTime time = watch_of(rank).value_or(WatchRecord{}).time;
        LateRank& late = late_ranks_[rank.number];
        late.on_core_ns = static_cast<double>(time.on_core);
        late.io_ns = static_cast<double>(time.file_on_core + time.file_core_wait + time.file_wait);
        late.blocked_ns = static_cast<double>(time.blocked);
        late.core_wait_ns = static_cast<double>(time.core_wait);
        late.unmeasured_ns = static_cast<double>(time.unmeasured);
        graph_.ranks[rank.number].core_wait_share =
            late.core_wait_ns / std::max(late.core_wait_ns + late.on_core_ns, 1.0);
    }

    /// Their sites and paths get the numbers that all ranks share.
    void read_instances(const Rank& rank) {
        std::vector<CallSiteId> sites;
        for (const auto& [call, location] : tallies_of(rank, instance_site_tallies))
            sites.push_back(site_of(call, location));
        std::vector paths{FunctionPaths::root};
        const auto path_numbered = [&](std::uint32_t number) {
            return number < paths.size() ? paths[number] : FunctionPaths::root;
        };
        for (const auto& [caller, place] : tallies_of(rank, instance_path_tallies))
            paths.push_back(paths_.extend(path_numbered(caller), place));

        const HostNumber host = hosts_.try_emplace(rank.host, hosts_.size()).first->second;
        std::vector<Instance>& instances = instances_[rank.number];
        for (InstanceSample& sample : tallies_of(rank, instance_tallies)) {
            late_ranks_[rank.number].period_ns = sample.period_ns;
            instances.reserve(sample.instances.size());
            for (KeptInstance& kept : sample.instances) {
                if (!kept.is_sound() || kept.site >= sites.size()) continue;
                const int level = static_cast<int>(std::min(sample.levels[kept.pool()], highest_level));
                const float chance = std::min(1.0F, std::ldexp(static_cast<float>(kept.span_ns), -level));
                const CallSiteId site = sites[kept.site];
                kept.site = site.index;
                for (PathTime& time : kept.step) time.path = path_numbered(time.path).index;
                instances.push_back(
                    {std::move(kept), rank.number, host, chance, graph_.sites[site].call == "MPI_Finalize"});
            }
        }
    }

    void scale_to_exact_times(WaitingRank& rank, std::vector<MatchedCall>& calls) const {
        std::map<CallSiteId, std::vector<MatchedCall*>> by_site;
        for (MatchedCall& call : calls) by_site[call.site()].push_back(&call);
        for (SiteTime& site : rank.sites) {
            const std::string& call = graph_.sites[site.site].call;
            scale_site(site, by_site[site.site], call);
            by_site.erase(site.site);
            if (never_waits(call)) site = {site.site, site.wall_ns, site.wall_ns};
            if (transfers(call)) rank.transfer_ns += site.divided_ns;
            if (is_mpi_io(call)) rank.file_ns += site.wall_ns;
        }
        // A rank that was killed may have saved instances that are newer than its times.
        for (const auto& [site, untimed] : by_site) {
            for (MatchedCall* const call : untimed) call->weight = 0;
        }
    }

    void add_edges(WaitingRank& rank, const std::vector<MatchedCall>& calls) {
        for (const MatchedCall& call : calls) {
            const Instance& waiter = *call.instance;
            if (waiter.late == nullptr || call.weight <= 0) continue;
            const KeptInstance& late = waiter.late->kept;
            const double ns = call.weight * static_cast<double>(waiter.wait_ns);
            const double direct_ns =
                call.weight * static_cast<double>(std::clamp<std::int64_t>(
                                  late.outside_ns - waiter.kept.outside_ns, 0, waiter.wait_ns));
            if (direct_ns > 0)
                delayed_.push_back({{&waiter, direct_ns}, static_cast<std::uint32_t>(rank.edges.size())});
            rank.edges.push_back({.site = call.site(),
                                  .kind = kind_of_wait(waiter.kept.kind),
                                  .is_alone = static_cast<double>(waiter.kept.outside_ns) <
                                              least_own_step * static_cast<double>(late.outside_ns),
                                  .late = waiter.late->rank,
                                  .direct_ns = static_cast<float>(direct_ns),
                                  .indirect_ns = static_cast<float>(ns - direct_ns)});
            rank.wait_ns += ns;
            const double turn_ns = call.weight * turn_within(waiter.wait_ns, late.outside_ns);
            rank.turn_ns += turn_ns;
            turns_.add(*waiter.late, turn_ns, late_ranks_[waiter.late->rank]);
            const std::string& function = graph_.sites[call.site()].call;
            if (transfers(function)) rank.transfer_ns = std::max(rank.transfer_ns - ns, 0.0);
            if (is_mpi_io(function)) rank.file_ns = std::max(rank.file_ns - ns, 0.0);
        }
    }

    /// A rank is as late as the longest wait for it.
    void add_up_lateness() {
        std::unordered_map<const Instance*, double> longest;
        for (const DelayedEdge& delayed : delayed_) {
            double& ns = longest[&delayed.late()];
            late_ranks_[delayed.late().rank].late_ns += std::max(delayed.wait.ns - ns, 0.0);
            ns = std::max(ns, delayed.wait.ns);
        }
        for (std::size_t rank = 0; rank < late_ranks_.size(); ++rank)
            graph_.ranks[rank].late_ns = late_ranks_[rank].late_ns;
    }

    static double sum_of(std::span<const DelayedEdge> edges) {
        double ns = 0;
        for (const DelayedEdge& delayed : edges) ns += delayed.wait.ns;
        return ns;
    }

    static void for_each_run(std::span<const DelayedEdge> edges, const auto& key, const auto& visit) {
        while (!edges.empty()) {
            const auto end = std::ranges::upper_bound(edges, key(edges.front()), {}, key);
            visit(std::span{edges.begin(), end});
            edges = {end, edges.end()};
        }
    }

    /// Samples are pooled by the call site at which the late ranks arrived.
    void explain_delays() {
        add_up_lateness();
        const auto site = [](const DelayedEdge& delayed) { return delayed.late().kept.site; };
        const auto rank = [](const DelayedEdge& delayed) { return delayed.late().rank; };
        std::ranges::stable_sort(delayed_, {}, [&](const DelayedEdge& one) {
            return std::pair{site(one), rank(one)};
        });
        const double important_ns = important_delay_share * sum_of(delayed_);
        for_each_run(delayed_, site, [&](std::span<const DelayedEdge> of_site) {
            const double own_ns = own_delay_share * sum_of(of_site);
            std::vector<DelayedEdge> pooled;
            for_each_run(of_site, rank, [&](std::span<const DelayedEdge> of_rank) {
                if (sum_of(of_rank) >= own_ns && has_enough_samples(of_rank))
                    return add_delay(of_rank, important_ns);
                pooled.insert(pooled.end(), of_rank.begin(), of_rank.end());
            });
            if (!pooled.empty()) add_delay(pooled, important_ns);
        });

        std::vector<RankId> ranks;
        for (const WaitingRank& one : graph_.ranks) {
            if (one.id) ranks.push_back(one.id);
        }
        graph_.turn_work = turns_.functions(paths_.compare_ranks(ranks, {}));
    }

    /// Of one late rank.
    bool has_enough_samples(std::span<const DelayedEdge> edges) const {
        std::unordered_map<const Instance*, std::int64_t> extra_ns;
        for (const DelayedEdge& delayed : edges) extra_ns[&delayed.late()] = delayed.wait.waiter->wait_ns;
        std::int64_t samples = 0;
        const std::int64_t period_ns =
            std::max<std::int64_t>(late_ranks_[edges.front().late().rank].period_ns, 1'000'000);
        for (const auto& [late, ns] : extra_ns) samples += ns / period_ns;
        return samples >= least_samples_of_own_delay;
    }

    void add_delay(std::span<const DelayedEdge> edges, double important_ns) {
        std::vector<DirectWait> waits;
        for (const DelayedEdge& delayed : edges) waits.push_back(delayed.wait);
        const Id<Delay> id =
            graph_.delays.add(explain_delay(waits, late_ranks_, paths_, sum_of(edges) >= important_ns));
        for (const DelayedEdge& delayed : edges)
            graph_.ranks[delayed.wait.waiter->rank].edges[delayed.edge].delay = id;
    }

    std::uint32_t most_awaited_by(std::uint32_t rank) const {
        std::map<std::uint32_t, double> waits{{rank, 0}};
        for (const WaitEdge& edge : graph_.ranks[rank].edges) waits[edge.late] += edge.ns();
        return std::ranges::max_element(waits, {}, [](const auto& entry) { return entry.second; })->first;
    }

    /// The furthest from the end of its chain comes first.
    void order_ranks() {
        std::vector<std::uint32_t> distances(graph_.ranks.size());  // from 1, once known
        for (std::uint32_t start = 0; start < distances.size(); ++start) {
            std::vector<std::uint32_t> chain;
            std::uint32_t rank = start;
            for (; distances[rank] == 0; rank = most_awaited_by(rank)) {
                distances[rank] = 1;
                chain.push_back(rank);
            }
            for (std::uint32_t distance = distances[rank]; !chain.empty(); chain.pop_back())
                distances[chain.back()] = ++distance;
        }
        graph_.order.resize(distances.size());
        std::iota(graph_.order.begin(), graph_.order.end(), 0);
        std::ranges::stable_sort(graph_.order, std::greater{},
                                 [&](std::uint32_t rank) { return distances[rank]; });
    }

    const Profile& profile_;
    const Symbols& symbols_;
    FunctionPaths paths_;
    Turns turns_{paths_};
    WaitGraph graph_;

    std::map<std::pair<LocationId, std::string>, CallSiteId> sites_by_location_;
    std::map<CallSite, CallSiteId> site_ids_;
    std::map<std::string, HostNumber> hosts_;
    std::vector<std::vector<Instance>> instances_;  ///< by rank
    std::vector<LateRank> late_ranks_;
    std::vector<DelayedEdge> delayed_;
};

}  // namespace

WaitGraph make_wait_graph(const Profile& profile, const Symbols& symbols, const Roles& roles) {
    return GraphMaker{profile, symbols, roles}.make();
}

}  // namespace mpiprof

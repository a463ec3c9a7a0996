#include "resolver/symbols/cost_shares.hpp"

#include <algorithm>
#include <cmath>

namespace mpiprof {
namespace {

/// One metric's costs on all ranks.
struct MetricWeights {
    Table<StackNode, float> stacks;
    Table<Location, float> arcs;  ///< by call site
    double total = 0;
};

float magnitude(Cost cost) {
    return std::abs(static_cast<float>(cost));
}

void add_weights(const Profile& profile, const Stream& stream, Table<Metric, MetricWeights>& metrics) {
    const auto sums_of = [&](MetricId metric) -> MetricWeights& {
        if (metrics[metric].stacks.empty()) {
            metrics[metric] = {Table<StackNode, float>(profile.stacks.size()),
                               Table<Location, float>(profile.locations.size())};
        }
        return metrics[metric];
    };
    for (const StackCost& entry : stream.stacks) {
        MetricWeights& sums = sums_of(entry.metric);
        sums.stacks[entry.stack] += magnitude(entry.cost);
        sums.total += magnitude(entry.cost);
    }
    for (const ArcCost& arc : stream.arcs)
        sums_of(arc.metric).arcs[arc.call_site] += magnitude(arc.inclusive);
}

void raise_weights(const Profile& profile, MetricWeights sums, Table<Location, CostShare>& weights) {
    if (sums.total == 0) return;
    Table<Location, float> self(weights.size());
    for (const StackId id : profile.stacks.ids()) {
        if (const LocationId location = profile.stacks[id].location) self[location] += sums.stacks[id];
    }
    for (StackId id{static_cast<std::uint32_t>(profile.stacks.size())}; id.index-- > 0;) {
        const StackId caller = profile.stacks[id].caller;
        if (!caller || !profile.stacks[caller].location) continue;
        sums.stacks[caller] += sums.stacks[id];
        sums.arcs[profile.stacks[caller].location] += sums.stacks[id];
    }
    const auto scale = static_cast<float>(1 / sums.total);
    for (const LocationId id : weights.ids()) {
        weights[id] = {std::max(weights[id].self, self[id] * scale),
                       std::max(weights[id].callees, sums.arcs[id] * scale)};
    }
}

Table<Location, CostShare> weigh_locations(const Profile& profile) {
    Table<Location, CostShare> weights(profile.locations.size());
    Table<Metric, MetricWeights> metrics(profile.metrics.size());
    for (const RankId id : profile.ranks.ids()) {
        const Rank& rank = profile.ranks[id];
        for (const Stream& stream : profile.costs.get(id)) add_weights(profile, stream, metrics);
        // Reports show these whatever they cost.
        for (const LocationId frame : rank.fate.stack) weights[frame] = {1, 1};
        for (const MpiTiming& timing : rank.mpi_timings) {
            if (timing.call_site) weights[timing.call_site].callees = 1;
        }
    }
    for (MetricWeights& sums : metrics) raise_weights(profile, std::move(sums), weights);
    return weights;
}

}  // namespace

CostShare CostShares::of(std::span<const LocationId> locations) const {
    std::call_once(computed_, [&] { shares_ = weigh_locations(profile_); });
    CostShare sum;
    for (const LocationId id : locations) {
        sum.self += shares_[id].self;
        sum.callees += shares_[id].callees;
    }
    return sum;
}

}  // namespace mpiprof

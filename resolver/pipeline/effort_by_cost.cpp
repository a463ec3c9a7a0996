#include "resolver/pipeline/effort_by_cost.hpp"

#include <algorithm>
#include <cmath>

#include "resolver/analysis/costs/roles.hpp"

namespace mpiprof {
namespace {

constexpr float least_share_to_match = 0.002F;
constexpr float least_share_for_package = 0.005F;  // as low as reports give remedies

/// For what only the call tree shows, and for MPI's insides, which are folded into its calls.
constexpr float least_share_out_of_sight = 0.05F;

/// The largest of a location's shares in the metrics.
struct Weight {
    float self = 0;
    float callees = 0;
};

/// One metric's costs on the chosen ranks.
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

void raise_weights(const Profile& profile, MetricWeights sums, Table<Location, Weight>& weights) {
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

Table<Location, Weight> weigh_locations(const Profile& profile, const RankSelection& ranks) {
    Table<Location, Weight> weights(profile.locations.size());
    Table<Metric, MetricWeights> metrics(profile.metrics.size());
    for (const RankId id : profile.ranks.ids()) {
        const Rank& rank = profile.ranks[id];
        if (!ranks.contains(rank.number)) continue;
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

EffortPolicy effort_by_cost(const Profile& profile, const RankSelection& ranks) {
    return {
        [&profile, weights = weigh_locations(profile, ranks)](ModuleId module, const UnnamedCode& unnamed) {
            Weight all;
            for (const std::vector<LocationId>& function : unnamed) {
                float callees = 0;
                for (const LocationId id : function) {
                    all.self += weights[id].self;
                    callees += weights[id].callees;
                }
                all.callees = std::max(all.callees, callees);
            }
            const bool is_folded = is_mpi_library(profile.modules[module].path);
            const bool matters =
                is_folded ? all.self >= least_share_out_of_sight
                          : all.self >= least_share_to_match || all.callees >= least_share_out_of_sight;
            return Effort{.match_archive = matters, .find_package = all.self >= least_share_for_package};
        }};
}

}  // namespace mpiprof

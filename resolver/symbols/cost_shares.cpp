#include "resolver/symbols/cost_shares.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace mpiprof {
namespace {

float magnitude(Cost cost) {
    return std::abs(static_cast<float>(cost));
}

/// Adds up one metric's costs, rank after rank.
class MetricSums {
public:
    explicit MetricSums(const Profile& profile)
        : profile_{profile},
          stacks_(profile.stacks.size()),
          callees_(profile.locations.size()),
          modules_(profile.modules.size()) {}

    void add(const StackCost& entry) {
        const float cost = magnitude(entry.cost);
        stacks_[entry.stack] += cost;
        rank_total_ += cost;
        if (const LocationId location = profile_.stacks[entry.stack].location)
            modules_[profile_.locations[location].module].on_this_rank += cost;
    }

    void add(const ArcCost& arc) { callees_[arc.call_site] += magnitude(arc.inclusive); }

    void end_rank() {
        if (rank_total_ == 0) return;
        for (ModuleSums& module : modules_) {
            module.largest_share = std::max(module.largest_share, module.on_this_rank / rank_total_);
            module.on_all_ranks += std::exchange(module.on_this_rank, 0);
        }
        total_ += std::exchange(rank_total_, 0);
    }

    /// Raises each of `shares` to this metric's share.
    void raise(Table<Location, CostShare>& shares) && {
        if (total_ == 0) return;
        Table<Location, float> self(shares.size());
        for (const StackId id : stacks_.ids()) {
            if (const LocationId location = profile_.stacks[id].location) self[location] += stacks_[id];
        }
        charge_callers();
        for (const LocationId id : shares.ids()) {
            const ModuleSums& module = modules_[profile_.locations[id].module];
            const double of_module = self[id] != 0 ? self[id] / module.on_all_ranks : 0;
            CostShare& share = shares[id];
            share = {std::max(share.self, static_cast<float>(self[id] / total_)),
                     std::max(share.callees, static_cast<float>(callees_[id] / total_)),
                     std::max(share.self_on_one_rank, static_cast<float>(of_module * module.largest_share))};
        }
    }

private:
    struct ModuleSums {
        double on_this_rank = 0;
        double on_all_ranks = 0;
        double largest_share = 0;  ///< of one rank's total
    };

    /// A caller has a lower id than its callees, so one pass from the back reaches all of them.
    void charge_callers() {
        for (StackId id{static_cast<std::uint32_t>(stacks_.size())}; id.index-- > 0;) {
            const StackId caller = profile_.stacks[id].caller;
            if (!caller || !profile_.stacks[caller].location) continue;
            stacks_[caller] += stacks_[id];
            callees_[profile_.stacks[caller].location] += stacks_[id];
        }
    }

    const Profile& profile_;
    Table<StackNode, float> stacks_;
    Table<Location, float> callees_;
    Table<Module, ModuleSums> modules_;
    double rank_total_ = 0;
    double total_ = 0;
};

Table<Location, CostShare> weigh_locations(const Profile& profile) {
    Table<Location, CostShare> shares(profile.locations.size());
    Table<Metric, std::optional<MetricSums>> metrics(profile.metrics.size());  // many may be unused
    const auto sums_of = [&](MetricId id) -> MetricSums& {
        std::optional<MetricSums>& sums = metrics[id];
        return sums ? *sums : sums.emplace(profile);
    };
    for (const RankId id : profile.ranks.ids()) {
        for (const auto costs = profile.costs.share(id); const Stream& stream : *costs) {
            for (const StackCost& entry : stream.stacks) sums_of(entry.metric).add(entry);
            for (const ArcCost& arc : stream.arcs) sums_of(arc.metric).add(arc);
        }
        for (std::optional<MetricSums>& sums : metrics) {
            if (sums) sums->end_rank();
        }

        // Reports show these whatever they cost.
        const Rank& rank = profile.ranks[id];
        for (const Snapshot& snapshot : rank.snapshots) {
            for (const LocationId frame : snapshot.stack) shares[frame] = {1, 1};
        }
        for (const auto& [kind, tallies] : rank.tallies) {
            for (const LocationId place : tallies.places) shares[place].callees = 1;
        }
    }
    for (std::optional<MetricSums>& sums : metrics) {
        if (sums) std::move(*sums).raise(shares);
    }
    return shares;
}

}  // namespace

CostShare CostShares::of(std::span<const LocationId> locations) const {
    std::call_once(computed_, [&] { shares_ = weigh_locations(profile_); });
    CostShare sum;
    for (const LocationId id : locations) {
        sum.self += shares_[id].self;
        sum.callees += shares_[id].callees;
        sum.self_on_one_rank += shares_[id].self_on_one_rank;
    }
    return sum;
}

}  // namespace mpiprof

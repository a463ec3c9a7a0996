// Lays each rank's calls out over time. The samples of a slice have no order, so a slice is a small flame
// graph, and a call that fills neighbouring slices becomes one span.
#include <algorithm>
#include <map>

#include "resolver/analysis/costs/call_structure.hpp"
#include "resolver/analysis/timeline/over_time.hpp"
#include "wrappers/rundir/watch_record.hpp"

namespace mpiprof {
namespace {

/// Of all ranks together. Viewers become slow beyond a million spans.
constexpr std::size_t most_traced_slices = 16'384;

/// In a large trace, a call needs one part in so many of its slice.
constexpr Cost finest_traced_part = 100;
constexpr std::size_t most_slices_in_full = 1024;

/// The total cost of rows of the call tree, which are in reading order.
using RowCosts = std::map<std::uint32_t, Cost>;

class TraceMaker {
public:
    TraceMaker(const Analysis& analysis, const TimeAxis& axis)
        : analysis_{analysis},
          axis_{axis},
          subject_{analysis.profile, analysis.symbols, analysis.view, analysis.summary.metric,
                   analysis.summary.roles} {
        const std::size_t slices = analysis.summary.ranks.size() * axis.size();
        joined_ = std::min(axis.size(), (slices + most_traced_slices - 1) / most_traced_slices);
        is_pruned_ = slices > most_slices_in_full;
        for (std::size_t edge = 0; edge < axis.size(); edge += joined_)
            edges_ns_.push_back(axis.edges_ns()[edge]);
        edges_ns_.push_back(axis.edges_ns().back());

        CombinedCosts combined{Table<StackNode, Cost>(analysis.profile.stacks.size())};
        for (const RankCost& row : analysis.summary.ranks)
            for_each_cost(row.rank, [&](std::size_t, const TimedCost& cost) {
                combined.stacks[cost.stack] += cost.cost;
            });
        structure_ = structure_of_stacks(subject_, combined);
        tree_ = structure_->tree();
        std::vector<Id<TreeRow>> path;
        for (const TreeRow& row : tree_) {
            path.resize(row.depth);
            path.push_back(parents_.add(path.empty() ? Id<TreeRow>{} : path.back()));
        }
    }

    RankTrace of(RankId id) const {
        std::vector<RowCosts> slices(edges_ns_.size() - 1);
        for_each_cost(id, [&](std::size_t slice, const TimedCost& cost) {
            for (Id<TreeRow> row = structure_->tree_row(cost.stack); row; row = parents_[row])
                slices[slice / joined_][row.index] += cost.cost;
        });
        const Rank& rank = analysis_.profile.ranks[id];
        RankTrace trace{.edges_ns = edges_ns_, .tracks = tracks_of(rank, axis_)};
        for (Track& track : trace.tracks) join_slices(track);
        std::vector<Placed> last_at_depth;
        for (std::size_t slice = 0; slice < slices.size(); ++slice) {
            const std::int64_t from_ns =
                std::clamp(axis_.start_of(rank), edges_ns_[slice], edges_ns_[slice + 1]);
            lay_out(slices[slice], from_ns, edges_ns_[slice + 1], last_at_depth, trace.spans);
        }
        return trace;
    }

private:
    struct Placed {
        std::uint32_t row = 0;
        std::size_t span = 0;
    };

    void for_each_cost(RankId id, const std::function<void(std::size_t, const TimedCost&)>& visit) const {
        const Profile& profile = analysis_.profile;
        axis_.for_each_cost(profile, profile.ranks[id], [&](std::size_t slice, const TimedCost& cost) {
            if (cost.origin.metric == subject_.metric && cost.cost > 0) visit(slice, cost);
        });
    }

    void join_slices(Track& track) const {
        SliceValues joined(edges_ns_.size() - 1);
        for (std::size_t slice = 0; slice < track.sum.size(); ++slice) {
            std::int64_t& value = joined[slice / joined_];
            value = track.kind == Track::Kind::level ? std::max(value, track.sum[slice])
                                                     : value + track.sum[slice];
        }
        track.sum = std::move(joined);
    }

    /// The calls fill the slice, unless they are times that fall short of it by more than chance.
    void lay_out(const RowCosts& costs, std::int64_t from_ns, std::int64_t to_ns,
                 std::vector<Placed>& last_at_depth, std::vector<CallSpan>& spans) const {
        Cost whole = 0;
        for (const auto& [row, cost] : costs) whole += tree_[row].depth == 0 ? cost : 0;
        const std::int64_t length_ns = to_ns - from_ns;
        if (analysis_.metric.unit == "ns" && whole < length_ns / 4 * 3) whole = length_ns;
        std::vector<Cost> next_at_depth{0};
        for (const auto& [row, cost] : costs) {
            if (is_pruned_ && cost < whole / finest_traced_part) continue;
            const std::size_t depth = tree_[row].depth;
            next_at_depth.resize(depth + 1);
            const Cost before = std::exchange(next_at_depth[depth], next_at_depth[depth] + cost);
            next_at_depth.push_back(before);
            const CallSpan span{tree_[row].function, from_ns + portion_of(length_ns, before, whole),
                                from_ns + portion_of(length_ns, before + cost, whole)};
            const bool continues = depth < last_at_depth.size() && last_at_depth[depth].row == row &&
                                   spans[last_at_depth[depth].span].end_ns == span.start_ns;
            if (continues) {
                spans[last_at_depth[depth].span].end_ns = span.end_ns;
                continue;
            }
            last_at_depth.resize(depth);
            last_at_depth.push_back({row, spans.size()});
            spans.push_back(span);
        }
    }

    const Analysis& analysis_;
    const TimeAxis& axis_;
    Subject subject_;
    std::size_t joined_ = 1;  ///< slices of the axis for one of the trace
    bool is_pruned_ = false;
    std::vector<std::int64_t> edges_ns_;
    std::unique_ptr<CallStructure> structure_;
    std::vector<TreeRow> tree_;
    Table<TreeRow, Id<TreeRow>> parents_;
};

}  // namespace

void trace_ranks(const Analysis& analysis, const std::function<void(RankId, const RankTrace&)>& visit) {
    const TraceMaker maker{analysis, analysis.job->axis.value()};
    for (const RankCost& row : analysis.summary.ranks) visit(row.rank, maker.of(row.rank));
}

}  // namespace mpiprof

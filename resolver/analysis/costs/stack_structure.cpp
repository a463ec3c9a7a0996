// Sampled stacks: each sample shows exactly which calls it lies under.
#include <algorithm>
#include <unordered_map>

#include "resolver/analysis/costs/call_structure.hpp"
#include "wrappers/rundir/library_kind.hpp"

namespace mpiprof {
namespace {

/// The stacks merged by function. A parent always has a lower id than its children.
struct CallNode {
    Id<CallNode> parent;
    TreeRow row;
    std::vector<Id<CallNode>> children;
    Id<TreeRow> place;
};
using CallNodeId = Id<CallNode>;

class CallTree {
public:
    static constexpr CallNodeId root{0};

    CallTree() { nodes_.add({}); }

    CallNodeId child(CallNodeId parent, FunctionId function) {
        const auto [entry, is_new] = known_.try_emplace(std::uint64_t{parent.index} << 32 | function.index);
        if (is_new) {
            const std::uint32_t depth = parent == root ? 0 : nodes_[parent].row.depth + 1;
            entry->second = nodes_.add({.parent = parent, .row = {.function = function, .depth = depth}});
            nodes_[parent].children.push_back(entry->second);
        }
        return entry->second;
    }

    void charge(CallNodeId node, Cost cost) { nodes_[node].row.self += cost; }

    /// The rows that have cost, in reading order, the most expensive child first.
    std::vector<TreeRow> rows() {
        for (CallNodeId id{static_cast<std::uint32_t>(nodes_.size() - 1)}; id != root; --id.index) {
            TreeRow& row = nodes_[id].row;
            row.total += row.self;
            nodes_[nodes_[id].parent].row.total += row.total;
        }
        std::vector<TreeRow> rows;
        for (std::vector<CallNodeId> pending{root}; !pending.empty();) {
            CallNode& node = nodes_[pending.back()];
            pending.pop_back();
            if (node.row.total == 0) continue;
            if (node.parent) {
                node.place = {static_cast<std::uint32_t>(rows.size())};
                rows.push_back(node.row);
            }
            std::ranges::stable_sort(node.children, std::greater{},
                                     [&](CallNodeId id) { return nodes_[id].row.total; });
            pending.insert(pending.end(), node.children.rbegin(), node.children.rend());
        }
        return rows;
    }

    /// Among those rows.
    Id<TreeRow> place_of(CallNodeId node) const { return nodes_[node].place; }

private:
    Table<CallNode> nodes_;
    std::unordered_map<std::uint64_t, CallNodeId> known_;
};

/// Whether nothing under a frame with this cause can change it.
bool is_settled(const Cause& cause) {
    return cause.call || (cause.activity == Activity::startup && !cause.is_profilers);
}

class StackStructure final : public CallStructure {
public:
    StackStructure(const Subject& subject, const CombinedCosts& costs)
        : subject_{subject}, causes_{causes_of_stacks(subject)} {
        merge_stacks(costs);
    }

    Cost computed(const StackCost& entry) const override {
        return causes_[entry.stack].activity == Activity::compute ? entry.cost : 0;
    }

    void add_overheads(const Stream& stream, std::vector<Overhead>& overheads) const override {
        for (const StackCost& entry : stream.stacks) {
            const Cause& cause = causes_[entry.stack];
            if (entry.metric == subject_.metric && cause.activity != Activity::compute) {
                overheads.push_back({cause, entry.cost});
            }
        }
    }

    Table<Function, Cost> inclusive_costs() const override {
        Table<Function, Cost> inclusive(subject_.symbols.functions.size());
        Table<Function, std::uint32_t> times_on_path(inclusive.size());
        std::vector<FunctionId> path;
        for (const TreeRow& row : rows_) {
            for (; path.size() > row.depth; path.pop_back()) {
                if (path.back()) --times_on_path[path.back()];
            }
            path.push_back(row.function);
            if (row.function && times_on_path[row.function]++ == 0) inclusive[row.function] += row.total;
        }
        return inclusive;
    }

    void add_calls(const CombinedCosts& costs, const Table<Location, Id<Frame>>& line_at,
                   Table<Frame, Cost>& lines) const override {
        const Table<StackNode>& stacks = subject_.profile.stacks;
        const auto shown_line = [&](StackId id) {
            const bool is_folded = subject_.view.fold && causes_[id].activity != Activity::compute;
            return stacks[id].location && !is_folded ? line_at[stacks[id].location] : Id<Frame>{};
        };
        Table<StackNode, Cost> below(stacks.size());
        for (StackId id{static_cast<std::uint32_t>(stacks.size())}; id.index-- > 0;) {
            StackId above = stacks[id].caller;
            if (above) below[above] += below[id] + costs.stacks[id];
            const Id<Frame> line = shown_line(id);
            if (!line || below[id] == 0) continue;
            while (above && shown_line(above) != line) above = stacks[above].caller;
            if (!above) lines[line] += below[id];
        }
    }

    std::vector<TreeRow> tree() const override { return rows_; }

    Id<TreeRow> tree_row(StackId stack) const override { return tree_rows_[stack]; }

private:
    void merge_stacks(const CombinedCosts& costs) {
        CallTree tree;
        Table<StackNode, CallNodeId> merged;
        for (const StackId id : subject_.profile.stacks.ids()) {
            const StackNode& node = subject_.profile.stacks[id];
            CallNodeId place = node.caller ? merged[node.caller] : CallTree::root;
            if (!node.location) {
                place = tree.child(place, {});
            } else if (!subject_.view.fold || !node.caller || !is_settled(causes_[node.caller])) {
                const std::span<const Frame> frames = subject_.frames(node.location);
                for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
                    place = tree.child(place, frame->function);
                }
            }
            tree.charge(place, costs.stacks[id]);
            merged.add(place);
        }
        rows_ = tree.rows();
        for (const CallNodeId node : merged) tree_rows_.add(tree.place_of(node));
    }

    const Subject& subject_;
    Table<StackNode, Cause> causes_;
    std::vector<TreeRow> rows_;
    Table<StackNode, Id<TreeRow>> tree_rows_;
};

}  // namespace

Cause cause_of_frame(const Subject& subject, const Cause& above, LocationId location, LocationId call_site) {
    if (!location || is_settled(above)) return above;
    const FunctionId function = subject.physical_function(location);
    switch (subject.roles[function]) {
        case Role::mpi_call: return {subject.activity_of_call(function), function, call_site};
        case Role::mpi_inside: return {Activity::mpi};
        case Role::openmp: return above.activity == Activity::mpi ? above : Cause{Activity::openmp_wait};
        // Under the program's own frames the loader is binding a call, or serving dlopen.
        case Role::loader: return call_site ? above : Cause{Activity::startup};
        case Role::profiler:
            return above.activity == Activity::mpi
                       ? above
                       : Cause{.activity = Activity::startup, .is_profilers = true};
        case Role::system:
            return above.is_profilers && is_interposed(subject.symbols.functions[function].name) ? Cause{}
                                                                                                 : above;
        case Role::program: break;
    }
    // OpenMP calls the program's regions, and mpiprof its signal handlers.
    return above.activity == Activity::openmp_wait || above.is_profilers ? Cause{} : above;
}

Table<StackNode, Cause> causes_of_stacks(const Subject& subject) {
    const Table<StackNode>& stacks = subject.profile.stacks;
    Table<StackNode, Cause> causes;
    for (const auto& [caller, location] : stacks) {
        causes.add(caller ? cause_of_frame(subject, causes[caller], location, stacks[caller].location)
                          : cause_of_frame(subject, {}, location, {}));
    }
    return causes;
}

std::unique_ptr<CallStructure> structure_of_stacks(const Subject& subject, const CombinedCosts& costs) {
    return std::make_unique<StackStructure>(subject, costs);
}

}  // namespace mpiprof

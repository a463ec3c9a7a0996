#include "resolver/analysis/costs/function_graph.hpp"

#include <algorithm>
#include <unordered_map>

namespace mpiprof {
namespace {

/// Tarjan's strongly connected components, with a stack of its own, since call chains may be deep.
class CycleFinder {
public:
    CycleFinder(const FunctionGraph& graph, std::size_t size) : graph_{graph}, marks_(size) {}

    std::vector<std::vector<FunctionId>> groups() && {
        for (const FunctionId start : graph_.functions()) {
            if (marks_[start].order == 0) enter(start);
            while (!path_.empty()) step();
        }
        std::ranges::reverse(groups_);
        return std::move(groups_);
    }

private:
    struct Mark {
        std::uint32_t order = 0;   ///< of its discovery, from 1
        std::uint32_t lowest = 0;  ///< the earliest ungrouped function that it reaches
        std::size_t next_call = 0;
        bool grouped = false;
    };

    void enter(FunctionId function) {
        ++discovered_;
        marks_[function] = {discovered_, discovered_};
        path_.push_back(function);
        ungrouped_.push_back(function);
    }

    void step() {
        const FunctionId function = path_.back();
        Mark& mark = marks_[function];
        if (mark.next_call == graph_.calls(function).size()) {
            path_.pop_back();
            if (mark.lowest == mark.order) close_group(function);
            return;
        }
        const FunctionId callee = graph_.calls(function)[mark.next_call].callee;
        if (marks_[callee].order == 0) return enter(callee);  // this call is looked at again afterwards
        if (!marks_[callee].grouped) mark.lowest = std::min(mark.lowest, marks_[callee].lowest);
        ++mark.next_call;
    }

    void close_group(FunctionId head) {
        const auto first = std::find(ungrouped_.rbegin(), ungrouped_.rend(), head).base() - 1;
        for (const FunctionId member : groups_.emplace_back(first, ungrouped_.end()))
            marks_[member].grouped = true;
        ungrouped_.erase(first, ungrouped_.end());
    }

    const FunctionGraph& graph_;
    Table<Function, Mark> marks_;
    std::uint32_t discovered_ = 0;
    std::vector<FunctionId> path_;
    std::vector<FunctionId> ungrouped_;
    std::vector<std::vector<FunctionId>> groups_;
};

}  // namespace

void FunctionGraph::add_call(FunctionId caller, FunctionId callee, Cost inclusive) {
    if (caller == callee) return;
    incoming_[callee] += inclusive;
    std::vector<CallEdge>& edges = edges_[caller];
    const auto edge = std::ranges::lower_bound(edges, callee, {}, &CallEdge::callee);
    (edge != edges.end() && edge->callee == callee ? edge : edges.insert(edge, {callee}))->inclusive +=
        inclusive;
}

std::vector<std::vector<FunctionId>> FunctionGraph::groups() const {
    return CycleFinder{*this, self_.size()}.groups();
}

Cost FunctionGraph::accounted(FunctionId function) const {
    Cost cost = self_[function];
    for (const CallEdge& edge : edges_[function]) cost += edge.inclusive;
    return cost;
}

Table<Function, bool> FunctionGraph::roots() const {
    Table<Function, bool> roots(self_.size());
    Table<Function, bool> is_called(self_.size());  // by an earlier group
    for (const std::vector<FunctionId>& group : groups()) {
        if (std::ranges::none_of(group, [&](FunctionId member) { return is_called[member]; })) {
            const auto unexplained = [&](FunctionId member) { return accounted(member) - incoming_[member]; };
            roots[*std::ranges::max_element(group, {}, unexplained)] = true;
        }
        for (const FunctionId member : group) {
            roots[member] = roots[member] || incoming_[member] == 0;
            for (const CallEdge& edge : edges_[member])
                is_called[edge.callee] = is_called[edge.callee] || edge.inclusive != 0;
        }
    }
    return roots;
}

Table<Function, Cost> FunctionGraph::inclusive_costs() const {
    Table<Function, Cost> inclusive(self_.size());
    Table<Function, FunctionId> head_of(self_.size());
    // A file may give a call more cost than all its lines have.
    Cost whole = 0;
    for (const Cost cost : self_) whole += std::max<Cost>(cost, 0);
    for (const std::vector<FunctionId>& group : groups()) {
        for (const FunctionId member : group) head_of[member] = group.front();
        Cost of_group = 0;
        for (const FunctionId member : group) {
            inclusive[member] = self_[member];
            of_group += self_[member];
            for (const CallEdge& edge : edges_[member]) {
                inclusive[member] += edge.inclusive;
                if (head_of[edge.callee] != group.front()) of_group += edge.inclusive;
            }
        }
        for (const FunctionId member : group) {
            // Only the incoming calls hold the cost of a function that this one jumps to.
            const Cost seen = std::max(inclusive[member], incoming_[member]);
            inclusive[member] = std::min(group.size() == 1 ? seen : std::min(seen, of_group), whole);
        }
    }
    return inclusive;
}

Table<Location, FunctionId> find_jumpers(const Subject& subject, const CombinedCosts& costs) {
    const Profile& profile = subject.profile;
    const auto name_at = [&](const Location& location) {
        return std::pair{location.module,
                         location.label ? std::string_view{profile.labels[location.label].function} : ""};
    };
    using Name = std::pair<ModuleId, std::string_view>;
    const auto hash = [](const Name& name) {
        return std::hash<std::string_view>{}(name.second) + name.first.index;
    };
    std::unordered_map<Name, FunctionId, decltype(hash)> called;
    for (const ArcCost& arc : costs.arcs) {
        const FunctionId callee = subject.physical_function(arc.callee);
        const auto [entry, is_new] = called.try_emplace(name_at(profile.locations[arc.callee]), callee);
        if (entry->second != callee || entry->first.second.empty())
            entry->second = {};  // the name tells nothing
    }
    Table<Location, FunctionId> jumpers(profile.locations.size());
    auto entry = called.end();
    for (const Location* previous = nullptr; const LocationId id : jumpers.ids()) {
        const Location& location = profile.locations[id];
        if (previous == nullptr || location.label != previous->label || location.module != previous->module)
            entry = called.find(name_at(location));
        previous = &location;
        if (entry != called.end() && entry->second != subject.physical_function(id))
            jumpers[id] = entry->second;
    }
    return jumpers;
}

void adopt_orphans(FunctionGraph& graph, const Subject& subject) {
    Table<Module, std::pair<Cost, FunctionId>> largest_surplus(subject.profile.modules.size());
    for (const FunctionId id : graph.functions()) {
        auto& largest = largest_surplus[subject.symbols.functions[id].module];
        const Cost surplus = graph.incoming(id) - graph.accounted(id);
        if (surplus > largest.first) largest = {surplus, id};
    }
    for (const FunctionId id : graph.functions()) {
        // Processes start in the loader, and threads in libc.
        const bool may_be_root = subject.roles[id] == Role::loader || subject.roles[id] == Role::profiler ||
                                 subject.roles[id] == Role::system;
        const auto [surplus, parent] = largest_surplus[subject.symbols.functions[id].module];
        const Cost cost = graph.accounted(id);
        if (graph.incoming(id) == 0 && !may_be_root && parent && cost > 0 && cost <= 2 * surplus)
            graph.add_call(parent, id, cost);
    }
}

}  // namespace mpiprof

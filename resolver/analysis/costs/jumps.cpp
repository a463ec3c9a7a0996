#include "resolver/analysis/costs/jumps.hpp"

#include <unordered_map>

namespace mpiprof {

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
    const auto accounted = [&](FunctionId function) {
        Cost cost = graph.self(function);
        for (const CallEdge& edge : graph.calls(function)) cost += edge.inclusive;
        return cost;
    };
    Table<Module, std::pair<Cost, FunctionId>> largest_surplus(subject.profile.modules.size());
    for (const FunctionId id : graph.functions()) {
        auto& largest = largest_surplus[subject.symbols.functions[id].module];
        const Cost surplus = graph.incoming(id) - accounted(id);
        if (surplus > largest.first) largest = {surplus, id};
    }
    for (const FunctionId id : graph.functions()) {
        // Processes start in the loader, and threads in libc.
        const bool may_be_root = subject.roles[id] == Role::loader || subject.roles[id] == Role::system;
        const auto [surplus, parent] = largest_surplus[subject.symbols.functions[id].module];
        const Cost cost = accounted(id);
        if (graph.incoming(id) == 0 && !may_be_root && parent && cost > 0 && cost <= 2 * surplus)
            graph.add_call(parent, id, cost);
    }
}

}  // namespace mpiprof

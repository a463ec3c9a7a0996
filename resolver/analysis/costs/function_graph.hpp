// Functions and the calls between them, for tools that record arcs and no stacks.
#pragma once

#include <vector>

#include "resolver/analysis/costs/call_structure.hpp"
#include "resolver/model/symbols.hpp"

namespace mpiprof {

struct CallEdge {
    FunctionId callee;
    Cost inclusive = 0;
};

class FunctionGraph {
public:
    explicit FunctionGraph(std::size_t functions)
        : self_(functions), incoming_(functions), edges_(functions) {}

    void add_self(FunctionId function, Cost cost) { self_[function] += cost; }

    /// A function's calls to itself are dropped: their cost is in its other calls already.
    void add_call(FunctionId caller, FunctionId callee, Cost inclusive);

    Cost self(FunctionId function) const { return self_[function]; }
    Cost incoming(FunctionId function) const { return incoming_[function]; }
    const std::vector<CallEdge>& calls(FunctionId function) const { return edges_[function]; }
    IdRange<Function> functions() const { return self_.ids(); }

    /// Its own cost and that of its calls.
    Cost accounted(FunctionId function) const;

    /// Functions that call each other in a cycle form one group. Callers' groups come before their callees'.
    std::vector<std::vector<FunctionId>> groups() const;

    /// Where the calls begin: the functions that nothing calls, and one of each cycle that nothing else
    /// calls.
    Table<Function, bool> roots() const;

    /// Exact outside cycles. Inside one, arcs count each round again, so the cycle's own total is the cap.
    Table<Function, Cost> inclusive_costs() const;

private:
    Table<Function, Cost> self_;
    Table<Function, Cost> incoming_;
    Table<Function, std::vector<CallEdge>> edges_;
};

// callgrind sees no call where code jumps into a function without a symbol, and goes on under the old name.
// Once that function has a row of its own, nothing leads to it. These put the missing edges back.

/// For each location, the function that was called and then jumped there, as the input's own name tells.
/// None where that is the location's own function, or where the input has no name.
Table<Location, FunctionId> find_jumpers(const Subject& subject, const CombinedCosts& costs);

/// Hangs each function that nothing calls under the function of its module whose calls cost most beyond what
/// it accounts for. That is a guess: good for telling MPI's work from the program's, and never shown as a
/// call.
void adopt_orphans(FunctionGraph& graph, const Subject& subject);

}  // namespace mpiprof

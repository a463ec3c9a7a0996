// callgrind sees no call where code jumps into a function without a symbol, and goes on under the old name.
// Once that function has a row of its own, nothing leads to it. These put the missing edges back.
#pragma once

#include "resolver/analysis/costs/call_structure.hpp"
#include "resolver/analysis/costs/function_graph.hpp"

namespace mpiprof {

/// For each location, the function that was called and then jumped there, as the input's own name tells.
/// None where that is the location's own function, or where the input has no name.
Table<Location, FunctionId> find_jumpers(const Subject& subject, const CombinedCosts& costs);

/// Hangs each function that nothing calls under the function of its module whose calls cost most beyond what
/// it accounts for. That is a guess: good for telling MPI's work from the program's, and never shown as a
/// call.
void adopt_orphans(FunctionGraph& graph, const Subject& subject);

}  // namespace mpiprof

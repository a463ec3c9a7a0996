// Costs by function, source line and module, with their spread over ranks.
#pragma once

#include "resolver/analysis/costs/call_structure.hpp"
#include "resolver/analysis/costs/rank_tally.hpp"

namespace mpiprof {

class CodeCosts {
public:
    CodeCosts(const Subject& subject, const CallStructure& structure);

    void add_rank(const Rank& rank, const RankCosts& costs);

    std::vector<FunctionCost> functions() const;
    std::vector<LineCost> lines() const;
    std::vector<ModuleCost> modules() const;

    /// Of one rank alone, without adding it.
    Table<Function, Cost> self_costs(const RankCosts& costs) const;

private:
    void number_lines();
    void add(const StackCost& entry);

    const Subject& subject_;
    const CallStructure& structure_;
    Table<Frame> lines_;
    Table<Location, Id<Frame>> line_at_;  ///< empty unless the view is by line
    Table<Module, ModuleCost> modules_;
    RankTally by_function_;
    RankTally by_module_;
    RankTally by_line_{0};
};

}  // namespace mpiprof

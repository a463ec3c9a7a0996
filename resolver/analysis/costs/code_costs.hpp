// Costs by function, source line and module, with their spread over ranks.
#pragma once

#include <optional>
#include <vector>

#include "resolver/analysis/costs/call_structure.hpp"
#include "resolver/analysis/costs/summary.hpp"

namespace mpiprof {

/// Adds up values for numbered rows one rank at a time, keeping only their sums and their spread.
class RankTally {
public:
    explicit RankTally(std::size_t rows) : rows_(rows) {}

    /// Adds to the rank that is being read.
    void add(std::size_t row, Cost cost);

    /// Ranks must end in rising order. Only a complete one enters the spread.
    void end_rank(const Rank& rank);

    Cost sum(std::size_t row) const { return rows_[row].sum; }

    /// Nothing without a complete rank.
    std::optional<Spread> spread(std::size_t row) const;

private:
    struct Row {
        Cost current = 0;
        Cost sum = 0;
        Cost complete_sum = 0;
        std::uint32_t complete_ranks = 0;  ///< those with any cost here; the others count as 0
        Spread spread;
    };

    std::vector<Row> rows_;
    std::vector<std::size_t> touched_;
    std::uint32_t complete_ranks_ = 0;
    RankNumber first_complete_ = 0;
};

class CodeCosts {
public:
    CodeCosts(const Subject& subject, const CallStructure& structure);

    void add_rank(const Rank& rank, const RankCosts& costs);

    std::vector<FunctionCost> functions() const;
    std::vector<LineCost> lines(const CombinedCosts& costs) const;
    std::vector<ModuleCost> modules() const;
    const Table<Function, Cost>& computed() const { return computed_; }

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
    Table<Function, Cost> computed_;
    RankTally by_function_;
    RankTally by_module_;
    RankTally by_line_{0};
};

}  // namespace mpiprof

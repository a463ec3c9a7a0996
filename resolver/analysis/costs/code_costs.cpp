#include "resolver/analysis/costs/code_costs.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace mpiprof {

void RankTally::add(std::size_t row, Cost cost) {
    if (rows_[row].current == 0) touched_.push_back(row);
    rows_[row].current += cost;
}

void RankTally::end_rank(const Rank& rank) {
    const bool complete = rank.data == RankData::complete;
    if (complete && complete_ranks_++ == 0) first_complete_ = rank.number;
    for (const std::size_t index : touched_) {
        Row& row = rows_[index];
        const Cost cost = std::exchange(row.current, 0);
        row.sum += cost;
        if (!complete || cost == 0) continue;
        row.complete_sum += cost;
        row.spread.min = row.complete_ranks++ == 0 ? cost : std::min(row.spread.min, cost);
        if (cost > row.spread.max) {
            row.spread.max = cost;
            row.spread.max_rank = rank.number;
        }
    }
    touched_.clear();
}

std::optional<Spread> RankTally::spread(std::size_t row) const {
    if (complete_ranks_ == 0) return std::nullopt;
    const Row& tallied = rows_[row];
    Spread spread = tallied.spread;
    if (tallied.complete_ranks < complete_ranks_) spread.min = 0;
    if (tallied.complete_ranks == 0) spread.max_rank = first_complete_;
    spread.mean = static_cast<double>(tallied.complete_sum) / complete_ranks_;
    return spread;
}

CodeCosts::CodeCosts(const Subject& subject, const CallStructure& structure)
    : subject_{subject},
      structure_{structure},
      modules_(subject.profile.modules.size()),
      computed_(subject.symbols.functions.size()),
      by_function_{subject.symbols.functions.size()},
      by_module_{subject.profile.modules.size()} {
    if (subject.view.needs(Grouping::line)) number_lines();
}

void CodeCosts::number_lines() {
    std::map<std::tuple<FunctionId, SourceFileId, std::uint32_t>, Id<Frame>> known;
    for (const LocationId location : subject_.profile.locations.ids()) {
        const Frame line = subject_.line_at(location);
        Id<Frame>& id = known[{line.function, line.file, line.line}];
        if (!id) id = lines_.add(line);
        line_at_.add(id);
    }
    by_line_ = RankTally{lines_.size()};
}

void CodeCosts::add(const StackCost& entry) {
    const LocationId location = subject_.profile.stacks[entry.stack].location;
    const Cost computed = structure_.computed(entry);
    const Cost shown = subject_.view.fold ? computed : entry.cost;
    by_function_.add(subject_.frames(location).front().function.index, shown);
    if (!line_at_.empty()) by_line_.add(line_at_[location].index, shown);

    const Function& function = subject_.symbols.functions[subject_.physical_function(location)];
    computed_[subject_.physical_function(location)] += computed;
    ModuleCost& module = modules_[function.module];
    by_module_.add(function.module.index, entry.cost);
    if (function.named_by == NamedBy::code_match) module.matched += entry.cost;
    if (function.named_by == NamedBy::address) {
        module.unnamed += entry.cost;
        module.unnamed_compute += computed;
    }
}

void CodeCosts::add_rank(const Rank& rank, const RankCosts& costs) {
    for (const Stream& stream : costs) {
        for (const StackCost& entry : stream.stacks) {
            if (entry.metric == subject_.metric) add(entry);
        }
    }
    for (RankTally* tally : {&by_function_, &by_module_, &by_line_}) tally->end_rank(rank);
}

Table<Function, Cost> CodeCosts::self_costs(const RankCosts& costs) const {
    Table<Function, Cost> self(subject_.symbols.functions.size());
    for (const Stream& stream : costs) {
        for (const StackCost& entry : stream.stacks) {
            if (entry.metric != subject_.metric) continue;
            const Frame& frame = subject_.frames(subject_.profile.stacks[entry.stack].location).front();
            self[frame.function] += subject_.view.fold ? structure_.computed(entry) : entry.cost;
        }
    }
    return self;
}

std::vector<FunctionCost> CodeCosts::functions() const {
    const bool has_totals = subject_.profile.shape != CostShape::flat;
    const Table<Function, Cost> inclusive = structure_.inclusive_costs();
    std::vector<FunctionCost> rows;
    for (const FunctionId id : inclusive.ids()) {
        const Cost self = by_function_.sum(id.index);
        const bool folded_away = subject_.view.fold && subject_.roles[id] != Role::program;
        if (self == 0 && (folded_away || inclusive[id] == 0)) continue;
        rows.push_back({.function = id, .self = self, .spread = by_function_.spread(id.index)});
        if (has_totals) rows.back().total = std::max(self, inclusive[id]);
    }
    std::ranges::stable_sort(rows, std::greater{}, [](const FunctionCost& row) {
        return std::pair{row.self, row.total};
    });
    return rows;
}

std::vector<LineCost> CodeCosts::lines(const CombinedCosts& costs) const {
    if (lines_.empty()) return {};
    Table<Frame, Cost> calls(lines_.size());
    structure_.add_calls(costs, line_at_, calls);
    std::vector<LineCost> rows;
    for (const Id<Frame> id : lines_.ids()) {
        // One who explores follows the calls from line to line.
        if (by_line_.sum(id.index) != 0 || (subject_.view.explore && calls[id] != 0 && lines_[id].line != 0))
            rows.push_back({lines_[id], by_line_.sum(id.index), by_line_.spread(id.index), calls[id]});
    }
    std::ranges::stable_sort(rows, std::greater{}, [&](const LineCost& row) {
        return std::pair{row.self, subject_.view.explore ? row.calls : 0};
    });
    return rows;
}

std::vector<ModuleCost> CodeCosts::modules() const {
    std::vector<ModuleCost> rows;
    for (const ModuleId id : modules_.ids()) {
        ModuleCost& row = rows.emplace_back(modules_[id]);
        row.module = id;
        row.self = by_module_.sum(id.index);
        row.spread = by_module_.spread(id.index);
    }
    std::ranges::stable_sort(rows, std::greater{}, &ModuleCost::self);
    return rows;
}

}  // namespace mpiprof

// The call tree, the functions and the lines, with each cost divided among the slices.
#include <algorithm>
#include <map>
#include <tuple>

#include "resolver/analysis/costs/code_costs.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/analysis/timeline/over_time.hpp"

namespace mpiprof {
namespace {

using StackSlices = Table<StackNode, std::vector<SliceCost>>;

/// For each row of a table, the stacks whose costs make up its cell.
using RowStacks = std::vector<std::vector<StackId>>;

/// The tables' cells refer to `analysis`, whose summary is that of all slices together.
struct SlicedProfile {
    std::size_t slice_count = 0;
    StackSlices slices;
    std::unique_ptr<const Analysis> analysis;
};

StackSlices slices_by_stack(const Analysis& analysis, const TimeAxis& axis) {
    const Profile& profile = analysis.profile;
    StackSlices slices(profile.stacks.size());
    for (const RankCost& row : analysis.summary.ranks) {
        axis.for_each_cost(profile, profile.ranks[row.rank], [&](std::size_t place, const TimedCost& cost) {
            if (cost.origin.metric != analysis.summary.metric) return;
            const auto slice = static_cast<std::uint32_t>(place);
            std::vector<SliceCost>& own = slices[cost.stack];
            const auto known = std::ranges::lower_bound(own, slice, {}, &SliceCost::slice);
            (known != own.end() && known->slice == slice ? known : own.insert(known, {slice}))->cost +=
                cost.cost;
        });
    }
    return slices;
}

/// Which stacks count for which cells.
class CellStacks {
public:
    CellStacks(const Subject& subject, const Summary& summary, const CallStructure& structure)
        : tree_self(summary.tree.size()),
          tree_total(summary.tree.size()),
          function_self(summary.functions.size()),
          function_total(summary.functions.size()),
          line_self(summary.lines.size()),
          line_calls(summary.lines.size()),
          subject_{subject},
          summary_{summary},
          structure_{structure},
          function_rows_(subject.symbols.functions.size(), SIZE_MAX) {
        for (std::size_t row = 0; const FunctionCost& cost : summary.functions)
            function_rows_[cost.function] = row++;
        std::vector<std::size_t> path;
        for (const TreeRow& row : summary.tree) {
            path.resize(row.depth);
            parents_.push_back(path.empty() ? SIZE_MAX : path.back());
            path.push_back(parents_.size() - 1);
        }
        std::map<std::tuple<FunctionId, SourceFileId, std::uint32_t>, std::size_t> rows;
        for (std::size_t row = 0; const LineCost& cost : summary.lines)
            rows[{cost.line.function, cost.line.file, cost.line.line}] = row++;
        for (const LocationId location : subject.profile.locations.ids()) {
            const Frame line = subject.line_at(location);
            const auto found = rows.find({line.function, line.file, line.line});
            line_rows_.add(found != rows.end() ? found->second : SIZE_MAX);
        }
    }

    void add(StackId stack) {
        const auto count_in = [stack](RowStacks& rows, std::size_t row) {
            if (row < rows.size() && (rows[row].empty() || rows[row].back() != stack))
                rows[row].push_back(stack);
        };
        const Table<StackNode>& stacks = subject_.profile.stacks;
        if (is_shown(stack)) {
            const LocationId location = stacks[stack].location;
            count_in(function_self, function_rows_[subject_.frames(location).front().function]);
            count_in(line_self, line_rows_[location]);
        }
        for (StackId above = stacks[stack].caller; above; above = stacks[above].caller) {
            if (stacks[above].location && is_shown(above))
                count_in(line_calls, line_rows_[stacks[above].location]);
        }
        count_in(tree_self, structure_.tree_row(stack).index);
        for (std::size_t row = structure_.tree_row(stack).index; row < parents_.size(); row = parents_[row]) {
            count_in(tree_total, row);
            if (const FunctionId function = summary_.tree[row].function)
                count_in(function_total, function_rows_[function]);
        }
    }

    RowStacks tree_self;
    RowStacks tree_total;
    RowStacks function_self;
    RowStacks function_total;
    RowStacks line_self;
    RowStacks line_calls;

private:
    bool is_shown(StackId stack) const {
        return !subject_.view.fold || structure_.computed({stack, {}, 1}) != 0;
    }

    const Subject& subject_;
    const Summary& summary_;
    const CallStructure& structure_;
    Table<Function, std::size_t> function_rows_;
    Table<Location, std::size_t> line_rows_;
    std::vector<std::size_t> parents_;
};

void divide_column(std::vector<Section>& sections, std::string_view table_key, std::string_view column_key,
                   const std::shared_ptr<const SlicedProfile>& sliced, RowStacks stacks) {
    const auto by_slice = [sliced,
                           rows = std::make_shared<const RowStacks>(std::move(stacks))](std::size_t row) {
        std::vector<SliceCost> sums(sliced->slice_count);
        for (const StackId stack : (*rows)[row]) {
            for (const auto [slice, cost] : sliced->slices[stack])
                sums[slice] = {slice, sums[slice].cost + cost};
        }
        std::erase_if(sums, [](const SliceCost& sum) { return sum.cost == 0; });
        return sums;
    };
    for (Section& section : sections) {
        for (Block& block : section.blocks) {
            auto* const table = std::get_if<DataTable>(&block);
            if (table == nullptr || table->key != table_key) continue;
            for (Column& column : table->columns) {
                if (column.key == column_key) column.by_slice = by_slice;
            }
        }
    }
}

}  // namespace

bool has_sliced_metric(const Analysis& analysis) {
    return analysis.job->axis && analysis.summary.metric && analysis.profile.shape != CostShape::arcs &&
           std::ranges::any_of(analysis.summary.ranks, [&](const RankCost& row) {
               return has_timed_costs(analysis.profile.ranks[row.rank]);
           });
}

std::vector<Section> sliced_sections(const Analysis& analysis) {
    const TimeAxis& axis = analysis.job->axis.value();
    const auto sliced =
        std::make_shared<SlicedProfile>(SlicedProfile{axis.size(), slices_by_stack(analysis, axis)});
    View view = analysis.view;
    view.explore = true;
    Summary summary{.roles = analysis.summary.roles,
                    .metric = analysis.summary.metric,
                    .metrics = analysis.summary.metrics};
    const Subject subject{analysis.profile, analysis.symbols, view, summary.metric, analysis.summary.roles};

    CombinedCosts combined;
    RankCosts costs(1);
    for (const std::vector<SliceCost>& slices : sliced->slices) {
        Cost sum = 0;
        for (const SliceCost& slice : slices) sum += slice.cost;
        const StackId stack = combined.stacks.add(sum);
        if (sum != 0) costs.front().stacks.push_back({stack, summary.metric, sum});
        summary.cost.total += sum;
    }
    const std::unique_ptr<CallStructure> structure = structure_of_stacks(subject, combined);
    CodeCosts code{subject, *structure};
    code.add_rank({.data = RankData::partial}, costs);  // a sum has no spread
    summary.cost.mpi = analysis.summary.cost.mpi;
    summary.functions = code.functions();
    summary.lines = code.lines(combined);
    summary.tree = structure->tree();

    CellStacks cells{subject, summary, *structure};
    for (const StackCost& cost : costs.front().stacks) cells.add(cost.stack);
    sliced->analysis.reset(new Analysis{
        .job = analysis.job, .view = view, .summary = std::move(summary), .waits = analysis.waits});
    std::vector sections{tree_section(*sliced->analysis), function_section(*sliced->analysis)};
    divide_column(sections, "tree", "self", sliced, std::move(cells.tree_self));
    divide_column(sections, "tree", "total", sliced, std::move(cells.tree_total));
    divide_column(sections, "functions", "self", sliced, std::move(cells.function_self));
    divide_column(sections, "functions", "total", sliced, std::move(cells.function_total));
    divide_column(sections, "lines", "self", sliced, std::move(cells.line_self));
    divide_column(sections, "lines", "calls", sliced, std::move(cells.line_calls));
    return sections;
}

}  // namespace mpiprof

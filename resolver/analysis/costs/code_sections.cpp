// Costs by function, by source line and by thread, and the call tree.
#include <algorithm>

#include "resolver/analysis/code_columns.hpp"
#include "resolver/analysis/sections.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t usual_code_rows = 12;

/// Below this width a row cannot hold the spread over ranks, a name and its place.
constexpr std::size_t width_for_spread = 120;

const std::string code_in_csv = ",module,address,file,line,named_by,verified";
const std::string self_in_csv = ",self,self_min,self_mean,self_max,max_rank";

constexpr const char* self_meaning = "The share of the cost that was spent in this code itself";
constexpr const char* total_meaning = "The share of the cost that was spent in it and in all that it calls";
constexpr const char* calls_meaning =
    "The share of the cost that was spent in the calls that this line makes";

std::string code_caption(const Analysis& analysis, std::string text) {
    if (analysis.view.fold && analysis.summary.cost.mpi > 0) text += " outside MPI and start-up";
    if (analysis.summary.ranks.size() > 1)
        text += "; min, mean and max are self cost over ranks, with the slowest rank";
    return text;
}

/// Of several ranks people see the spread, and of one the cost itself.
template <class Row>
void add_self_costs(TableOf<Row>& table, const Analysis& analysis) {
    const auto is_measured = [](const RankCost& rank) { return rank.cost.has_value(); };
    const bool has_several_ranks = std::ranges::count_if(analysis.summary.ranks, is_measured) > 1;
    table.add({"", "cost", analysis.cost_unit},
              [=](const Row& row) { return has_several_ranks && row.spread ? Json() : Json(row.self); });
    add_spread_columns(table, analysis, table.of_row(&Row::spread), has_several_ranks);
    table.follows_top = true;
    table.usual_rows = usual_code_rows;
    table.one_line_width = has_several_ranks ? width_for_spread : 0;
}

DataTable function_table(const Analysis& analysis) {
    const View& view = analysis.view;
    TableOf<FunctionCost> table{"functions", analysis.summary.functions};
    table.add(analysis.share_column("self", "self", self_meaning), &FunctionCost::self);
    table.add(analysis.share_column("total", "total", total_meaning), &FunctionCost::total);
    add_self_costs(table, analysis);
    add_code_columns(table, analysis, table.of_row([&](const FunctionCost& row) {
        return declaration_of(analysis.symbols, row.function);
    }));
    if (view.needs(Grouping::rank)) {
        table.add({"self_by_rank", "", Unit::nested}, [](const FunctionCost& row) {
            Json costs;
            for (const std::optional<Cost>& cost : row.self_by_rank) costs.push_back(or_null(cost));
            return costs;
        });
    }
    table.is_main = view.shows(Grouping::function);
    table.csv_columns = "name" + code_in_csv + self_in_csv + ",total";
    table.widget = view.shows(Grouping::function) && analysis.has_costs() ? Widget::table : Widget::hidden;
    table.caption = code_caption(analysis, "Hottest functions");
    table.noun = "function";
    // One who explores wants to open main too.
    if (!view.explore) table.choose_rows([](const FunctionCost& row) { return row.self != 0; });
    return table;
}

DataTable line_table(const Analysis& analysis) {
    TableOf<LineCost> table{"lines", analysis.summary.lines};
    table.add(analysis.share_column("self", "self", self_meaning), &LineCost::self);
    const bool has_calls = analysis.profile.shape != CostShape::flat;
    table.add(
        analysis.share_column("calls", analysis.view.explore && has_calls ? "calls" : "", calls_meaning),
        [=](const LineCost& row) { return has_calls ? Json(row.calls) : Json(); });
    add_self_costs(table, analysis);
    add_code_columns(table, analysis, table.of_row(&LineCost::line), "function");
    table.is_main = analysis.view.shows(Grouping::line);
    table.csv_columns = "name=function" + code_in_csv + self_in_csv;
    table.widget = table.is_main ? Widget::source_lines : Widget::hidden;
    table.caption = code_caption(analysis, "Hottest lines");
    table.noun = "line";
    return table;
}

DataTable tree_table(const Analysis& analysis) {
    const bool explore = analysis.view.explore;
    TableOf<TreeRow> table{"tree", analysis.summary.tree};
    table.add(analysis.share_column("total", "total", total_meaning), &TreeRow::total);
    table.add(analysis.share_column("self", "self", self_meaning), [](const TreeRow& row) {
        return row.self > 0 ? Cell{row.self} : Cell{row.self, ""};
    });
    if (explore) table.add({"", "cost", analysis.cost_unit}, &TreeRow::total);
    add_code_columns(table, analysis, table.of_row([&](const TreeRow& row) {
        return declaration_of(analysis.symbols, row.function);
    }));
    table.add({"depth", "", Unit::id}, &TreeRow::depth);
    table.add({"repeated", explore ? "" : "callees", Unit::word}, [](const TreeRow& row) {
        return Cell{row.repeated, row.repeated ? "see above" : ""};
    });
    table.add({"in_mpi"}, [&roles = analysis.summary.roles](const TreeRow& row) {
        return row.function &&
               (roles[row.function] == Role::mpi_call || roles[row.function] == Role::mpi_inside);
    });
    // Deep names need the room.
    for (Column& column : table.columns)
        column.dispensable = column.label == "source" ? 2 : column.label == "module" ? 1 : 0;
    table.is_main = true;
    table.csv_columns = "name" + code_in_csv + ",depth,self,total";
    table.noun = "frame";
    return table;
}

}  // namespace

Section function_section(const Analysis& analysis) {
    Section section{.key = "functions", .title = "Functions", .blocks = {function_table(analysis)}};
    if (analysis.view.needs(Grouping::line)) section.blocks.emplace_back(line_table(analysis));
    return section;
}

Section tree_section(const Analysis& analysis) {
    Section section{.key = "stacks", .title = "Flame graph"};
    if (!analysis.view.needs_tree()) return section;
    DataTable tree = tree_table(analysis);
    switch (analysis.profile.shape) {
        case CostShape::stacks: tree.widget = Widget::call_tree; break;
        case CostShape::arcs:
            tree.widget = Widget::call_graph;
            tree.caption =
                "Each function's callees are listed once, with their cost under all of its callers";
            break;
        case CostShape::flat:
            tree.widget = Widget::hidden;
            if (analysis.view.explore || !analysis.has_costs()) break;
            section.blocks.emplace_back(
                Note{"This profile holds no call stacks, so it has no tree. Record it with " +
                     std::string{tool_info(analysis.profile.job.tool).stacks_option} + '.'});
    }
    section.blocks.emplace_back(std::move(tree));
    return section;
}

Section thread_section(const Analysis& analysis) {
    if (!analysis.view.needs(Grouping::thread)) return {};
    const std::vector<ThreadCost>& threads = analysis.summary.threads;
    TableOf<ThreadCost> table{"threads", threads};
    table.add(analysis.share_column("total", "share"), &ThreadCost::total);
    table.add({"", "cost", analysis.cost_unit}, &ThreadCost::total);
    table.add({"rank", "rank", Unit::rank},
              [&](const ThreadCost& row) { return analysis.profile.ranks[row.rank].number; });
    table.add({"pid", "process", Unit::id}, [](const ThreadCost& row) { return unless_zero(row.pid); });
    table.add({"tid", "thread", Unit::id}, [](const ThreadCost& row) { return unless_zero(row.tid); });
    table.add({"name", "name", Unit::text}, [](const ThreadCost& row) { return or_null(row.name); });
    table.is_main = analysis.view.shows(Grouping::thread);
    table.csv_columns = "rank,pid,tid,name,total";
    table.widget = table.is_main ? Widget::table : Widget::hidden;
    table.usual_rows = 32;
    table.noun = "thread";
    table.chosen_rows = table.rows_for_people();
    std::ranges::stable_sort(*table.chosen_rows, std::greater{},
                             [&](std::size_t row) { return threads[row].total; });
    return {.key = "threads", .title = "Threads", .blocks = {table}};
}

}  // namespace mpiprof

// --callers: the calls that lead to one function, from the bottom up.
#include <algorithm>
#include <map>
#include <tuple>

#include "resolver/analysis/code_columns.hpp"
#include "resolver/analysis/costs/annotation.hpp"
#include "resolver/analysis/costs/call_structure.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

struct CallerRow {
    Frame place;  ///< of the call; no function stands for the lost part of cut stacks
    std::uint32_t depth = 0;
    Cost total = 0;
};

/// The function is its root, and a row's children are its callers.
class CallerTree {
public:
    explicit CallerTree(const Frame& function) : nodes_{{{function}}} {}

    /// `callers` are innermost first.
    void add(std::span<const Frame> callers, Cost cost) {
        std::size_t node = 0;
        nodes_[node].row.total += cost;
        for (const Frame& caller : callers) {
            const auto [known, is_new] =
                known_.try_emplace({node, caller.function, caller.file, caller.line}, nodes_.size());
            if (is_new) {
                nodes_[node].callers.push_back(known->second);
                nodes_.push_back({{caller, nodes_[node].row.depth + 1}});
            }
            node = known->second;
            nodes_[node].row.total += cost;
        }
    }

    /// In reading order, the most expensive caller first.
    std::vector<CallerRow> rows() && {
        std::vector<CallerRow> rows;
        for (std::vector<std::size_t> pending{0}; !pending.empty();) {
            Node& node = nodes_[pending.back()];
            pending.pop_back();
            rows.push_back(node.row);
            std::ranges::stable_sort(node.callers, std::greater{},
                                     [&](std::size_t id) { return nodes_[id].row.total; });
            pending.insert(pending.end(), node.callers.rbegin(), node.callers.rend());
        }
        return rows;
    }

private:
    struct Node {
        CallerRow row;
        std::vector<std::size_t> callers;
    };

    std::vector<Node> nodes_;
    std::map<std::tuple<std::size_t, FunctionId, SourceFileId, std::uint32_t>, std::size_t> known_;
};

/// Recursion counts once, at its outermost call. Folding leaves out the frames inside an MPI call, but no
/// cost.
std::vector<CallerRow> callers_on_stacks(const Analysis& analysis, FunctionId function) {
    const Profile& profile = analysis.profile;
    const Subject subject{profile, analysis.symbols, analysis.view, {}, analysis.summary.roles};
    const Table<StackNode, Cause> causes = causes_of_stacks(subject);
    Table<StackNode, StackId> outermost;
    Table<StackNode, Cost> totals(profile.stacks.size());
    for (const StackId id : profile.stacks.ids()) {
        const auto [caller, location] = profile.stacks[id];
        const bool is_here = location && std::ranges::count(analysis.symbols.locations[location].frames,
                                                            function, &Frame::function) > 0;
        outermost.add(caller && outermost[caller] ? outermost[caller] : is_here ? id : StackId{});
        if (outermost[id]) totals[outermost[id]] += analysis.summary.stack_costs[id];
    }
    CallerTree tree{declaration_of(analysis.symbols, function)};
    for (const StackId id : totals.ids()) {
        if (totals[id] == 0) continue;
        const std::span<const Frame> frames = analysis.symbols.locations[profile.stacks[id].location].frames;
        std::vector<Frame> callers{
            std::ranges::find(frames.rbegin(), frames.rend(), function, &Frame::function).base(),
            frames.end()};
        for (StackId above = profile.stacks[id].caller; above; above = profile.stacks[above].caller) {
            const auto [caller, location] = profile.stacks[above];
            if (!location) {
                callers.emplace_back();
            } else if (analysis.view.fold && causes[above].call) {
                if (!caller || !causes[caller].call) callers.push_back({causes[above].call});
            } else {
                std::ranges::copy(subject.frames(location), std::back_inserter(callers));
            }
        }
        tree.add(callers, totals[id]);
    }
    return std::move(tree).rows();
}

/// Only the direct ones, since call arcs do not tell which of a caller's own callers led on to the function.
std::vector<CallerRow> callers_by_arcs(const Analysis& analysis, FunctionId function) {
    const auto holds_it = [&](const ResolvedLocation& location) {
        return location.frames.back().function == function;
    };
    const Table<Location, ResolvedLocation>& locations = analysis.symbols.locations;
    const bool is_inlined = std::none_of(locations.begin(), locations.end(), holds_it);
    const Summary whole = summarize(analysis.profile, analysis.symbols,
                                    {.metric = analysis.view.metric,
                                     .ranks = analysis.view.ranks,
                                     .inline_frames = analysis.view.inline_frames || is_inlined,
                                     .tree = true});
    CallerTree tree{declaration_of(analysis.symbols, function)};
    std::vector<FunctionId> path;
    for (const TreeRow& row : whole.tree) {
        path.resize(row.depth);
        if (row.function == function && !path.empty())
            tree.add(std::array{declaration_of(analysis.symbols, path.back())}, row.total);
        path.push_back(row.function);
    }
    std::vector<CallerRow> rows = std::move(tree).rows();
    const auto own = std::ranges::find(whole.functions, function, &FunctionCost::function);
    if (own != whole.functions.end()) rows.front().total = own->total.value_or(own->self);
    return rows;
}

}  // namespace

Section callers_section(const Analysis& analysis) {
    if (!analysis.view.callers) return {};
    const Profile& profile = analysis.profile;
    const FunctionId function = choose_function(profile, analysis.symbols, *analysis.view.callers);
    if (profile.shape == CostShape::flat) {
        throw usage_error("--callers needs call stacks, and this profile holds none",
                          "record it with " + std::string{tool_info(profile.job.tool).stacks_option});
    }
    const bool has_arcs = profile.shape == CostShape::arcs;
    std::vector<CallerRow> rows = (has_arcs ? callers_by_arcs : callers_on_stacks)(analysis, function);
    const Cost total = rows.front().total;
    const std::string name = shorten_name(marked_name(analysis.symbols, function), 60);
    if (total == 0) rows.clear();

    TableOf<CallerRow> table{"callers", std::move(rows)};
    table.add(analysis.share_column("", "of all", "The share of the whole cost"), &CallerRow::total);
    table.add({"total", "of it", Unit::share, "The share of the function's cost", static_cast<double>(total)},
              &CallerRow::total);
    table.add({.label = "cost", .unit = analysis.cost_unit, .dispensable = 2}, &CallerRow::total);
    add_code_columns(table, analysis, table.of_row(&CallerRow::place));
    table.add({"depth", "", Unit::id}, &CallerRow::depth);
    for (Column& column : table.columns) column.dispensable += column.label == "module" ? 1 : 0;
    table.is_main = true;
    table.widget = Widget::call_tree;
    table.caption = has_arcs ? "The cost of " + name + " with all that it calls, by its direct callers"
                             : "The cost of " + name +
                                   " with all that it calls. Below each function are the lines that call it";
    Section section{.key = "callers", .title = "Callers", .blocks = {table}};
    if (total == 0) section.blocks.emplace_back(Note{name + " has no cost in this part of the profile."});
    return section;
}

}  // namespace mpiprof

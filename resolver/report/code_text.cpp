#include "resolver/report/code_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "resolver/report/text_table.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t default_code_rows = 12;

/// Below this width a row cannot hold the numbers, a name and its place, and takes two lines.
constexpr std::size_t one_line_width = 120;

struct CodeRow {
    Frame place;
    Cost self = 0;
    std::optional<Cost> total;
    std::optional<Spread> spread;
};

bool has_several_ranks(const Summary& summary) {
    return std::ranges::count_if(summary.ranks, [](const RankCost& rank) { return rank.cost.has_value(); }) >
           1;
}

std::vector<std::string> number_cells(const Report& report, const CodeRow& row, bool several_ranks) {
    const auto cost = [&](auto amount) { return format_cost(report, static_cast<double>(amount)); };
    std::vector<std::string> cells{format_share(report, row.self),
                                   row.total ? format_share(report, *row.total) : ""};
    if (several_ranks && row.spread) {
        const auto [min, mean, max, max_rank] = *row.spread;
        cells.insert(cells.end(), {"", cost(min), cost(mean), cost(max), std::to_string(max_rank)});
    } else {
        cells.insert(cells.end(), {cost(row.self), "", "", "", ""});
    }
    return cells;
}

std::string code_table(const Report& report, const std::vector<CodeRow>& rows, std::string_view noun) {
    using enum Column::Kind;
    TextTable table{.columns = {{"self", number},
                                {"total", number},
                                {"cost", number},
                                {"min", number, 3},
                                {"mean", number, 2},
                                {"max", number, 1},
                                {"rank", number, 1},
                                {"function", name},
                                {"module", text, 0, Ink::faint},
                                {"source", text},
                                {"mark", word, 0, Ink::faint}}};
    const bool several_ranks = has_several_ranks(report.summary);
    const bool two_lines = several_ranks && report.style.width < one_line_width;
    const std::span<const CodeRow> shown = top_rows(report, rows, default_code_rows);
    for (const CodeRow& row : shown) {
        const Function& function = report.symbols.functions[row.place.function];
        std::vector<std::string> place{short_module(report.profile, function.module),
                                       short_source(report.symbols, row.place.file, row.place.line),
                                       trust_mark(report.symbols, row.place.function)};
        std::vector<std::string> cells = number_cells(report, row, several_ranks);
        cells.push_back(function.name);
        if (two_lines) {
            std::erase(place, "");
            table.footnotes.push_back(join(place, "  "));
            place.assign(3, "");
        }
        cells.insert(cells.end(), place.begin(), place.end());
        table.rows.push_back(std::move(cells));
    }

    Cost hidden_cost = 0;
    const std::size_t hidden = rows.size() - shown.size();
    for (const CodeRow& row : std::span{rows}.last(hidden)) hidden_cost += row.self;
    const std::string rest = fmt::format("{:>5}  in {} more; --top=N shows them",
                                         format_share(report, hidden_cost), count_of(hidden, noun));
    return format_table(table, report.style) +
           (hidden > 0 ? paint(elide(rest, report.style.width), Ink::faint, report.style) + '\n' : "");
}

/// Without --top, a branch must have this share of the cost to be shown.
Cost least_tree_cost(const Report& report) {
    if (!report.top) return report.summary.cost.total / 200;
    std::vector<Cost> totals;
    for (const TreeRow& row : report.summary.tree) totals.push_back(row.total);
    std::ranges::sort(totals, std::greater{});
    return totals.empty() ? 0 : top_rows(report, totals).back();
}

}  // namespace

std::string function_table(const Report& report) {
    std::vector<CodeRow> rows;
    for (const FunctionCost& cost : report.summary.functions) {
        if (cost.self == 0) break;
        const Function& function = report.symbols.functions[cost.function];
        rows.push_back({{cost.function, function.file, function.line}, cost.self, cost.total, cost.spread});
    }
    return code_table(report, rows, "function");
}

std::string line_table(const Report& report) {
    std::vector<CodeRow> rows;
    for (const LineCost& cost : report.summary.lines)
        rows.push_back({cost.line, cost.self, std::nullopt, cost.spread});
    return code_table(report, rows, "line");
}

std::string call_tree(const Report& report) {
    using enum Column::Kind;
    TextTable table{.columns = {{"total", number},
                                {"self", number},
                                {"function", name},
                                {"module", text, 1, Ink::faint},
                                {"source", text, 2},
                                {"mark", word, 0, Ink::faint}}};
    const Cost least = least_tree_cost(report);
    const std::size_t deepest = report.style.width / 4;
    std::uint32_t pruned_at = UINT32_MAX;
    for (const TreeRow& row : report.summary.tree) {
        if (row.depth > pruned_at) continue;
        pruned_at = row.total < least ? row.depth : UINT32_MAX;
        if (row.total < least) continue;

        std::vector<std::string> cells{format_share(report, row.total),
                                       row.self > 0 ? format_share(report, row.self) : "",
                                       std::string(std::min<std::size_t>(row.depth, deepest), ' '),
                                       "",
                                       "",
                                       ""};
        if (row.depth > deepest) cells[2] += fmt::format("[{}] ", row.depth);
        if (row.function) {
            const Function& function = report.symbols.functions[row.function];
            cells[2] += function.name + (row.repeated ? " [see above]" : "");
            cells[3] = short_module(report.profile, function.module);
            cells[4] = short_source(report.symbols, function.file, function.line);
            cells[5] = trust_mark(report.symbols, row.function);
        } else {
            cells[2] += "[cut stacks]";
        }
        table.rows.push_back(std::move(cells));
    }
    return format_table(table, report.style);
}

}  // namespace mpiprof

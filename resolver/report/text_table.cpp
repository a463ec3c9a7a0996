#include "resolver/report/text_table.hpp"

#include <algorithm>

#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

struct FittedColumn {
    const TextColumn* column;
    std::size_t index;
    std::size_t width;
};

/// How narrow a column may get before another one is dropped instead.
std::size_t comfortable_width(const FittedColumn& fitted) {
    switch (fitted.column->kind) {
        case TextColumn::Kind::text: return std::min<std::size_t>(fitted.width, 16);
        case TextColumn::Kind::name: return std::min<std::size_t>(fitted.width, 24);
        default: return fitted.width;
    }
}

template <class Measure>
std::size_t line_width(const std::vector<FittedColumn>& columns, Measure measure) {
    std::size_t width = 0;
    for (const FittedColumn& fitted : columns) width += measure(fitted) + (width > 0 ? column_gap : 0);
    return width;
}

std::vector<FittedColumn> natural_columns(const TextTable& table) {
    std::vector<FittedColumn> columns;
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
        std::size_t width = 0;
        for (const auto& row : table.rows) width = std::max(width, text_width(printable(row[i])));
        if (width > 0)
            columns.push_back({&table.columns[i], i, std::max(width, table.columns[i].title.size())});
    }
    return columns;
}

std::vector<FittedColumn> fit_columns(const TextTable& table, std::size_t room) {
    std::vector<FittedColumn> columns = natural_columns(table);
    while (line_width(columns, comfortable_width) > room) {
        const auto dispensable = [](const FittedColumn& fitted) { return fitted.column->dispensable; };
        const auto first_to_go = std::ranges::max_element(columns, {}, dispensable);
        if (dispensable(*first_to_go) == 0) break;
        columns.erase(first_to_go);
    }
    // Names get twice the room of other text.
    const auto surplus = [](const FittedColumn& fitted) -> std::size_t {
        if (fitted.width <= 4) return 0;
        const TextColumn::Kind kind = fitted.column->kind;
        return kind == TextColumn::Kind::name   ? fitted.width
               : kind == TextColumn::Kind::text ? 2 * fitted.width
                                                : 0;
    };
    while (line_width(columns, [](const FittedColumn& fitted) { return fitted.width; }) > room) {
        const auto widest = std::ranges::max_element(columns, {}, surplus);
        if (surplus(*widest) == 0) break;
        --widest->width;
    }
    return columns;
}

/// The rows with each cell printable, and no wider than its column.
std::vector<std::vector<std::string>> fit_cells(const std::vector<FittedColumn>& columns,
                                                std::vector<std::vector<std::string>> rows) {
    for (const auto& [column, index, width] : columns) {
        std::vector<std::string> cells;
        for (const auto& row : rows) cells.push_back(printable(row[index]));
        if (column->kind == TextColumn::Kind::name) cells = shorten_names(cells, width);
        for (std::size_t row = 0; row < rows.size(); ++row) rows[row][index] = elide(cells[row], width);
    }
    return rows;
}

std::string format_row(const std::vector<FittedColumn>& columns, const std::vector<std::string>& cells,
                       const TextStyle& style) {
    std::string line;
    for (const auto& [column, index, width] : columns) {
        const std::string& shown = cells[index];
        const std::string padding(width - text_width(shown), ' ');
        const std::string painted = paint(shown, column->ink, style);
        line += column->kind == TextColumn::Kind::number ? padding + painted : painted + padding;
        line.append(column_gap, ' ');
    }
    return line.erase(line.find_last_not_of(' ') + 1);
}

/// Indented, under a function's name if there is room.
std::string format_second_line(const std::vector<FittedColumn>& columns, std::string_view raw,
                               const TextStyle& style) {
    const std::string note = elide(printable(raw), style.width - column_gap);
    const bool ends_in_name = columns.back().column->kind == TextColumn::Kind::name;
    const std::size_t last_column = !ends_in_name ? 0 : line_width(columns, [](const FittedColumn& fitted) {
                                                            return fitted.width;
                                                        }) - columns.back().width;
    return std::string(std::min(last_column + column_gap, style.width - text_width(note)), ' ') +
           paint(note, Ink::faint, style);
}

}  // namespace

std::size_t natural_width(const TextTable& table) {
    return line_width(natural_columns(table), [](const FittedColumn& fitted) { return fitted.width; });
}

std::string format_table(const TextTable& table, const TextStyle& style) {
    if (table.rows.empty()) return "";
    const std::vector<FittedColumn> columns = fit_columns(table, style.width);
    std::vector<std::string> titles;
    for (const TextColumn& column : table.columns) titles.push_back(column.title);
    std::string text =
        paint(format_row(columns, fit_cells(columns, {titles}).front(), {}), Ink::bold, style) + '\n';
    const std::vector<std::vector<std::string>> rows = fit_cells(columns, table.rows);
    for (std::size_t i = 0; i < rows.size(); ++i) {
        text += format_row(columns, rows[i], style) + '\n';
        if (i < table.second_lines.size())
            text += format_second_line(columns, table.second_lines[i], style) + '\n';
    }
    return text;
}

}  // namespace mpiprof

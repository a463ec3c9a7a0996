#include "resolver/report/formats/page_blocks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "resolver/report/formats/page_slices.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t longest_source_line = 200;
constexpr std::uint32_t context_lines = 2;

bool is_tree(const DataTable& table) {
    return table.widget == Widget::call_tree || table.widget == Widget::call_graph;
}

/// Beyond the limit, a row stays if it has a large share of something, as main has of the total cost.
std::vector<std::size_t> kept_rows(const DataTable& table, const PageLimits& limits) {
    std::vector<std::size_t> rows = table.rows_for_people();
    if (is_tree(table)) {
        const Cost least = nth_largest_total(table, limits.frames);
        const Column& total = table.column("total");
        std::erase_if(rows, [&](std::size_t row) { return total.cell(row).value <= least; });
        return rows;
    }
    const std::size_t limit = table.widget == Widget::source_lines ? limits.lines : limits.rows;
    if (rows.size() <= limit || table.widget == Widget::matrix ||
        std::ranges::count(table.columns, Unit::rank, &Column::unit) != 0)
        return rows;
    const auto is_small = [&](std::size_t row) {
        return std::ranges::none_of(table.columns, [&](const Column& column) {
            return column.unit == Unit::share && column.cell(row).value > column.whole / 50;
        });
    };
    rows.erase(std::remove_if(rows.begin() + static_cast<std::ptrdiff_t>(limit), rows.end(), is_small),
               rows.end());
    return rows;
}

const char* widget_name(const DataTable& table) {
    if (table.entry) return "entries";
    switch (table.widget) {
        case Widget::call_tree: return "flame";
        case Widget::call_graph: return "calls";
        case Widget::source_lines: return "lines";
        case Widget::heat_map: return "heat";
        case Widget::series: return "series";
        case Widget::plot: return "plot";
        case Widget::matrix: return "matrix";
        case Widget::core_map: return "cores";
        case Widget::split_bars: return "bars";
        default: return "table";
    }
}

Json note_record(const Note& note) {
    Json parts = Json::array();
    for (const auto& [key, name, share] : note.parts)
        parts.push_back({{"key", key}, {"name", name}, {"share", share}});
    return {{"widget", "note"},
            {"label", note.label},
            {"text", printable(note.text)},
            {"verbatim", printable_lines(note.verbatim)},
            {"parts", std::move(parts)},
            {"remark", printable(note.remark)}};
}

Json column_record(const Column& column) {
    return {{"key", column.key},         {"label", shorten_name(printable(column.label), longest_page_text)},
            {"meaning", column.meaning}, {"unit", page_name_of(column.unit)},
            {"whole", column.whole},     {"dispensable", column.dispensable},
            {"faint", column.faint}};
}

}  // namespace

std::string printable_lines(std::string_view text) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
    return join(lines, "\n");
}

Json PageBlocks::blocks(std::span<const Block> all) {
    Json list = Json::array();
    for (const Block& block : all) {
        if (const auto* const note = std::get_if<Note>(&block)) {
            list.push_back(note_record(*note));
        } else if (const auto& data = std::get<DataTable>(block); data.widget != Widget::hidden) {
            if (const auto rows = kept_rows(data, limits); !rows.empty()) list.push_back(table(data, rows));
        }
    }
    return list;
}

Json PageBlocks::table(const DataTable& table, const std::vector<std::size_t>& candidates) {
    const PageSlices slices = page_slices(table, candidates, limits.slice_values);
    const std::vector<std::size_t>& rows = slices.rows;
    if (const std::size_t had = table.rows_for_people().size(); had > rows.size()) {
        cuts.push_back(fmt::format("{} of {}{}", format_count(std::ssize(rows)),
                                   count_of(had, table.noun.empty() ? "row" : table.noun),
                                   slices.columns.empty() ? "" : " for windows"));
    }
    const std::vector<const Column*> columns = table.labelled_columns();
    Json heads = Json::array();
    for (const Column* column : columns) {
        Json& head = heads.emplace_back(column_record(*column));
        if (const auto found = slices.columns.find(column->key); found != slices.columns.end())
            head["slices"] = found->second;
    }
    Json body = Json::array();
    for (const std::size_t row : rows) {
        if (table.entry) {
            const Entry entry = table.entry(row);
            body.push_back({{"title", printable(entry.title)}, {"blocks", blocks(entry.details)}});
        } else {
            body.push_back(cells(columns, row));
        }
    }
    return {{"widget", widget_name(table)},
            {"key", table.key},
            {"card", table.card},
            {"caption", printable(table.caption)},
            {"footnotes", printable_lines(join(table.footnotes, "\n"))},
            {"usualRows", table.usual_rows.value_or(0)},
            {"columns", std::move(heads)},
            {"rows", std::move(body)},
            {"links", table.function ? links(table, rows) : Json()}};
}

/// A cell is a number, which the page formats; or the number of a text; or a value and the number of its
/// text.
Json PageBlocks::cells(std::span<const Column* const> columns, std::size_t row) {
    Json list = Json::array();
    for (const Column* column : columns) {
        const Cell cell = column->cell(row);
        if (is_number(column->unit) && !cell.shown && (cell.value.is_number() || cell.value.is_null())) {
            list.push_back(cell.value);
            continue;
        }
        const std::string plain = format_value(cell.value, column->unit, column->whole);
        const std::size_t text = text_number(cell.shown.value_or(plain), column->unit);
        if (is_number(column->unit)) {
            list.push_back(Json::array({cell.value, text}));
        } else if (column->unit == Unit::ranks) {
            list.push_back(Json::array({plain, text}));
        } else {
            list.push_back(text);
        }
    }
    return list;
}

std::size_t PageBlocks::text_number(const std::string& text, Unit unit) {
    const auto [known, is_new] = text_numbers_.try_emplace(text, texts_.size());
    if (is_new)
        texts_.push_back((unit == Unit::function ? shorten_name : elide)(printable(text), longest_page_text));
    return known->second;
}

/// For each row its function. A tree adds depth, caller and whether it is MPI's; lines add file and line.
Json PageBlocks::links(const DataTable& table, const std::vector<std::size_t>& rows) {
    const auto at = [&](std::string_view key, std::size_t row) { return table.column(key).cell(row).value; };
    Json list = Json::array();
    std::vector<FunctionId> path;
    for (std::size_t next = 0; const std::size_t row : rows) {
        Json& link = list.emplace_back(Json::array({table.function(row).index}));
        if (is_tree(table)) {
            for (; next <= row; ++next) {
                path.resize(at("depth", next));
                path.push_back(table.function(next));
            }
            const Json caller = path.size() > 1 ? Json(path.end()[-2].index) : Json();
            link.insert(link.end(), {path.size() - 1, caller, at("in_mpi", row)});
        } else if (table.widget == Widget::source_lines && !at("file", row).is_null() &&
                   !at("line", row).is_null()) {
            const std::string file = at("file", row);
            quoted_.try_emplace(file, QuotedFile{table.function(row)})
                .first->second.lines.insert(at("line", row).get<std::uint32_t>());
            link.insert(link.end(), {text_number(file), at("line", row)});
        }
    }
    return list;
}

Json PageBlocks::sources(const Report& report) {
    Json files = Json::object();
    for (const auto& [path, quoted] : quoted_) {
        const SourceText source = report.read_source(quoted.function, path);
        std::map<std::string, std::string> text;
        for (const std::uint32_t hot : quoted.lines) {
            const std::size_t last = std::min(std::size_t{hot} + context_lines, source.lines.size());
            for (std::size_t line = hot - std::min(hot - 1, context_lines); line <= last; ++line)
                text[std::to_string(line)] = elide(source.lines[line - 1], longest_source_line);
        }
        files[std::to_string(text_number(path))] = {{"remark", source.remark}, {"text", text}};
    }
    return files;
}

}  // namespace mpiprof

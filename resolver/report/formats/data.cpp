// The report for programs: JSON for scripts, CSV for spreadsheets, and folded stacks for flame graph tools.
// docs/reports.md lists the fields and columns; none may be renamed or removed.
#include <fmt/format.h>

#include <algorithm>

#include "resolver/report/report.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr int json_schema = 1;

Json finding_json(const Finding& finding) {
    Json evidence = Json::array();
    for (const Block& block : finding.evidence) {
        const auto* const note = std::get_if<Note>(&block);
        evidence.push_back(note != nullptr ? Json(note->sentence()) : std::get<DataTable>(block).records());
    }
    return {{"kind", finding.kind},
            {"text", finding.text()},
            {"remedy", or_null(finding.problem.remedy)},
            {"lost_ns", or_null(finding.lost_ns)},
            {"ranks", finding.ranks},
            {"function", or_null(finding.function)},
            {"window_ns", or_null(finding.window_ns)},
            {"evidence", evidence}};
}

/// Writes the document as format_json would. A table's rows go straight into the text: making objects of
/// them first took a third of a large report's time.
class JsonWriter {
public:
    void add(std::string_view key, const Json& value) {
        start_member(key);
        append(value, 2);
    }

    void add(const DataTable& table, std::size_t rows) {
        if (rows == 0) return add(table.key, Json::array());
        start_member(table.key);
        const std::vector<const Column*> columns = table.keyed_columns();
        for (std::size_t row = 0; row < rows; ++row) {
            text_ += row == 0 ? "[\n    {" : ",\n    {";
            for (const Column* column : columns) {
                text_.append(column == columns.front() ? "\n      \"" : ",\n      \"")
                    .append(column->key)
                    .append("\": ");
                append(column->cell(row).value, 6);
            }
            text_ += "\n    }";
        }
        text_ += "\n  ]";
    }

    std::string finish() && { return std::move(text_) + "\n}\n"; }

private:
    void start_member(std::string_view key) {
        text_ += fmt::format("{}\n  \"{}\": ", text_.empty() ? '{' : ',', key);
    }

    void append(const Json& value, std::size_t indent) {
        const auto needs_no_escape = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
        const auto* const string = value.get_ptr<const std::string*>();
        if (string != nullptr && std::ranges::all_of(*string, needs_no_escape)) {
            text_.append(1, '"').append(*string).append(1, '"');
        } else if (value.is_number_integer()) {
            text_ += fmt::format_int{value.get<std::int64_t>()}.c_str();
        } else if (value.is_null() || value.is_boolean()) {
            text_ += value.is_null() ? "null" : value == true ? "true" : "false";
        } else {
            const std::string lines = format_json(value);
            for (const char c : std::string_view{lines}.substr(0, lines.size() - 1))
                text_.append(1, c).append(c == '\n' ? indent : 0, ' ');
        }
    }

    std::string text_;
};

/// How many rows a table keeps under --top.
std::size_t rows_within(const DataTable& table, std::optional<std::size_t> top) {
    return top.value_or(0) == 0 ? table.size : std::min(table.size, top.value_or(0));
}

void add_block(JsonWriter& writer, Json& notes, const Block& block, const OutputOptions& options) {
    if (const auto* const note = std::get_if<Note>(&block)) {
        notes.push_back((note->label.empty() ? "" : note->label + ": ") + note->sentence() +
                        (note->verbatim.empty() ? "" : '\n' + note->verbatim));
        return;
    }
    const auto& table = std::get<DataTable>(block);
    if (table.in_json && !table.key.empty())
        writer.add(table, table.follows_top ? rows_within(table, options.top) : table.size);
    for (const std::string& footnote : table.footnotes) notes.push_back(footnote);
}

/// A spreadsheet would run text that starts like a formula, so that gets an apostrophe in front.
std::string csv_text(std::string_view raw) {
    std::string text = (raw.find_first_of("=+-@") == 0 ? "'" : "") + printable(raw);
    if (text.find_first_of(",;\"") == std::string::npos) return text;
    std::string quoted = "\"";
    for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
    return quoted + '"';
}

std::string csv_cell(const Json& value, Unit unit) {
    if (value.is_boolean()) return value == true ? "1" : "0";
    if (value.is_number_float()) return fmt::format("{:.6f}", value.get<double>());
    if (value.is_number()) return value.dump();
    return csv_text(format_value(value, unit == Unit::ranks ? unit : Unit::text));
}

/// Each with its title.
std::vector<std::pair<std::string_view, const Column*>> csv_columns(const DataTable& table) {
    std::vector<std::pair<std::string_view, const Column*>> columns;
    if (table.csv_columns.empty()) {
        for (const Column& column : table.columns) {
            if (!column.key.empty() && column.unit != Unit::nested) columns.emplace_back(column.key, &column);
        }
        return columns;
    }
    for (const std::string_view column : split(table.csv_columns, ',')) {
        const std::vector<std::string_view> names = split(column, '=');
        columns.emplace_back(names.front(), &table.column(names.back()));
    }
    return columns;
}

/// CSV has no room for the notes of a table's section, such as why the table is empty.
void warn_of_notes(Report& report, const DataTable& table) {
    const auto is_table = [&](const Block& block) { return std::get_if<DataTable>(&block) == &table; };
    for (Section& section : report.sections) {
        if (std::ranges::none_of(section.blocks, is_table)) continue;
        for (const Block& block : section.blocks) {
            if (const auto* const note = std::get_if<Note>(&block))
                section.warnings.push_back({note->sentence(), "", note->verbatim});
        }
    }
}

/// The format has no quoting, so a semicolon in a name is spelled as printable spells other bytes.
std::string folded_frame(const Symbols& symbols, FunctionId function) {
    if (!function) return cut_stacks_name;
    std::string frame;
    for (const char c : printable(marked_name(symbols, function)))
        frame += c == ';' ? "\\x3b" : std::string{c};
    return frame;
}

}  // namespace

std::string json_report(Report& report, const OutputOptions& options) {
    report.add_further_sections();
    Json findings = Json::array();
    for (const Finding* finding : report.findings()) findings.push_back(finding_json(*finding));
    JsonWriter writer;
    writer.add("schema", json_schema);
    writer.add("findings", findings);
    Json notes = Json::array();
    for (const Section& section : report.sections) {
        for (const auto& field : section.fields.items()) writer.add(field.key(), field.value());
        for (const Block& block : section.blocks) add_block(writer, notes, block, options);
    }
    writer.add("notes", notes);
    writer.add("warnings", warnings_json(report.warnings()));
    return std::move(writer).finish();
}

std::string csv_report(Report& report, const OutputOptions& options) {
    const DataTable& table = report.table(options.table);
    if (!options.table.empty()) warn_of_notes(report, table);
    const auto columns = csv_columns(table);
    std::vector<std::string> cells;
    for (const auto& [title, column] : columns) cells.push_back(csv_text(title));
    std::string text = join(cells, ",") + '\n';
    // A table that only rearranges another is not ranked, so its first rows would be arbitrary.
    const std::size_t rows = table.in_json ? rows_within(table, options.top) : table.size;
    for (std::size_t row = 0; row < rows; ++row) {
        cells.clear();
        for (const auto& [title, column] : columns)
            cells.push_back(csv_cell(column->cell(row).value, column->unit));
        text += join(cells, ",") + '\n';
    }
    return text;
}

/// "main;solve;dot 1250" on each line. Call arcs never yield stacks, so there each function stands alone.
std::string folded_report(Report& report, const OutputOptions& /*options*/) {
    const bool has_stacks = report.table("tree").widget != Widget::call_graph;
    const DataTable& table = report.table(has_stacks ? "tree" : "functions");
    const Column& self = table.column("self");
    std::string text;
    std::vector<std::string> path;
    for (std::size_t row = 0; row < table.size; ++row) {
        path.resize(has_stacks ? table.column("depth").cell(row).value.get<std::size_t>() : 0);
        path.push_back(folded_frame(*report.symbols, table.function(row)));
        if (const Cost cost = self.cell(row).value; cost > 0)
            text += fmt::format("{} {}\n", join(path, ";"), cost);
    }
    return text;
}

}  // namespace mpiprof

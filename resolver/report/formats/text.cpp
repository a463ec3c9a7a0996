// The report for a terminal: what ran, failures, where the time went, the findings, the tables, and warnings.
#include <fmt/format.h>

#include <algorithm>

#include "resolver/report/report.hpp"
#include "resolver/report/text_table.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t label_margin = 11;
constexpr std::size_t findings_with_evidence = 3;
constexpr std::size_t most_findings = 10;

using Rows = std::vector<std::size_t>;

std::string blocks_text(std::span<const Block> blocks, const OutputOptions& options, std::string_view gap);

std::string paragraphs(std::vector<std::string> parts, std::string_view gap = "\n") {
    std::erase(parts, "");
    return join(parts, gap);
}

std::string indented(std::string_view lines, std::size_t margin) {
    std::string text;
    for (const std::string_view line : split(lines, '\n')) {
        if (!line.empty()) text += fmt::format("{:{}}{}\n", "", margin, line);
    }
    return text;
}

std::string painted_lines(std::string lines, Ink ink, const TextStyle& style) {
    lines.pop_back();
    return paint(lines, ink, style) + '\n';
}

std::string note_text(const Note& note, const TextStyle& style) {
    const std::size_t margin = note.label.empty() ? 2 : std::max(label_margin, note.label.size() + 2);
    const std::string lead = note.label.empty() ? "" : fmt::format("{:{}}", note.label, margin);
    const std::string sentence = printable(note.sentence());
    std::string text = sentence.empty() ? "" : wrap(sentence, style.width, lead, margin);
    for (const std::string_view line : split(note.verbatim, '\n'))
        text += indented(printable(line), sentence.empty() ? 0 : margin);
    return text;
}

/// What belongs under a title.
std::string details_text(std::span<const Block> blocks, OutputOptions options) {
    options.style.width -= 2;
    return indented(blocks_text(blocks, options, ""), 2);
}

TextColumn text_column(const Column& column) {
    using enum TextColumn::Kind;
    const bool is_text = column.unit == Unit::text || column.unit == Unit::path;
    const auto kind = is_number(column.unit)          ? number
                      : column.unit == Unit::function ? name
                      : is_text                       ? text
                                                      : word;
    return {printable(column.label), kind, column.dispensable, column.faint ? Ink::faint : Ink::plain};
}

TextTable text_table(std::span<const Column* const> columns, const Rows& rows) {
    TextTable table;
    for (const Column* column : columns) table.columns.push_back(text_column(*column));
    for (const std::size_t row : rows) {
        std::vector<std::string>& cells = table.rows.emplace_back();
        for (const Column* column : columns) cells.push_back(column->text(row));
    }
    return table;
}

std::string plain_table(const DataTable& table, const Rows& rows, const TextStyle& style) {
    std::vector<const Column*> columns = table.labelled_columns();
    const TextTable whole = text_table(columns, rows);
    if (style.width >= table.one_line_width || natural_width(whole) <= style.width)
        return format_table(whole, style);

    const auto below = std::stable_partition(columns.begin(), columns.end(),
                                             [](const Column* column) { return !column->may_go_below; });
    TextTable upper = text_table({columns.begin(), below}, rows);
    for (std::vector<std::string>& cells : text_table({below, columns.end()}, rows).rows)
        upper.second_lines.push_back(paragraphs(std::move(cells), "  "));
    return format_table(upper, style);
}

/// Each part repeats the first column.
std::string wide_table(const DataTable& table, const Rows& rows, const TextStyle& style) {
    const std::vector<const Column*> columns = table.labelled_columns();
    const auto width_of = [&](const Column* column) { return natural_width(text_table({&column, 1}, rows)); };
    const std::size_t first_width = std::min(width_of(columns.front()), style.width / 2);
    std::string text;
    for (auto next = columns.begin() + 1; next != columns.end();) {
        std::vector part{columns.front()};
        for (std::size_t used = first_width; next != columns.end(); part.push_back(*next++)) {
            if (const std::size_t width = width_of(*next); width > 0) used += column_gap + width;
            if (used > style.width && part.size() > 1) break;
        }
        text += format_table(text_table(part, rows), style);
    }
    return text;
}

/// Without --top, a branch needs half a percent of the cost.
std::string tree_text(const DataTable& tree, const OutputOptions& options) {
    const Column& total = tree.column("total");
    const Column& depth = tree.column("depth");
    const Cost least =
        !options.top ? static_cast<Cost>(total.whole) / 200 : nth_largest_total(tree, *options.top - 1);
    Rows rows;
    for (std::size_t row = 0, pruned_at = SIZE_MAX; row < tree.size; ++row) {
        const std::size_t level = depth.cell(row).value;
        if (level > pruned_at) continue;
        pruned_at = total.cell(row).value < least ? level : SIZE_MAX;
        if (pruned_at == SIZE_MAX) rows.push_back(row);
    }
    const std::vector<const Column*> columns = tree.labelled_columns();
    const auto name =
        static_cast<std::size_t>(std::ranges::find(columns, Unit::function, &Column::unit) - columns.begin());
    TextTable table = text_table(columns, rows);
    const std::size_t deepest = options.style.width / 4;
    for (std::size_t i = 0; i < rows.size(); ++i) {
        const std::size_t level = depth.cell(rows[i]).value;
        table.rows[i][name].insert(0, std::string(std::min(level, deepest), ' ') +
                                          (level > deepest ? fmt::format("[{}] ", level) : ""));
    }
    return format_table(table, options.style);
}

std::string entries_text(const DataTable& table, const Rows& rows, const OutputOptions& options) {
    std::vector<std::string> parts;
    for (const std::size_t row : rows) {
        const auto [title, details] = table.entry(row);
        parts.push_back(
            painted_lines(wrap(printable(title), options.style.width, "", 2), Ink::bold, options.style) +
            details_text(details, options));
    }
    return paragraphs(parts);
}

std::string rows_text(const DataTable& table, const Rows& rows, const OutputOptions& options) {
    if (table.entry) return entries_text(table, rows, options);
    switch (table.widget) {
        case Widget::call_tree:
        case Widget::call_graph: return tree_text(table, options);
        case Widget::wide_table: return wide_table(table, rows, options.style);
        default: return plain_table(table, rows, options.style);
    }
}

/// Where the first column is a share, it says how much the rows hold that are left out.
std::string rest_text(const DataTable& table, std::span<const std::size_t> rest, const TextStyle& style) {
    if (rest.empty() || table.noun.empty()) return "";
    std::string text = "and " + count_of(rest.size(), "more " + table.noun) + "; --top=0 shows all";
    if (const Column& first = table.columns.front(); first.unit == Unit::share) {
        double sum = 0;
        for (const std::size_t row : rest) {
            if (const Json share = first.cell(row).value; share.is_number()) sum += share.get<double>();
        }
        text = fmt::format("{:>5}  in {}; --top=N shows them", format_percent(sum, first.whole),
                           count_of(rest.size(), "more " + table.noun));
    }
    return paint(elide(text, style.width), Ink::faint, style) + '\n';
}

std::string table_text(const DataTable& table, const OutputOptions& options) {
    if (table.widget == Widget::hidden || table.widget == Widget::plot) return "";
    const Rows all = table.rows_for_people();
    const std::span shown = first_rows(all, table.usual_rows ? options.top.value_or(*table.usual_rows) : 0);
    if (shown.empty()) return "";
    const TextStyle& style = options.style;
    std::string text = table.caption.empty() ? "" : wrap(printable(table.caption) + ':', style.width);
    text += rows_text(table, {shown.begin(), shown.end()}, options);
    text += rest_text(table, std::span{all}.subspan(shown.size()), style);
    for (const std::string& footnote : table.footnotes) text += wrap(printable(footnote), style.width);
    return text;
}

/// Notes follow each other closely, and `gap` sets tables apart.
std::string blocks_text(std::span<const Block> blocks, const OutputOptions& options, std::string_view gap) {
    std::vector<std::string> parts(1);
    for (const Block& block : blocks) {
        if (const auto* const note = std::get_if<Note>(&block)) {
            parts.back() += note_text(*note, options.style);
        } else if (std::string text = table_text(std::get<DataTable>(block), options); !text.empty()) {
            parts.insert(parts.end(), {std::move(text), ""});
        }
    }
    return paragraphs(parts, gap);
}

/// An indented line of it is a command to paste, which is never wrapped.
std::string remedy_text(const Finding& finding, std::size_t margin, const TextStyle& style) {
    std::string text;
    for (const std::string_view line : split(finding.problem.remedy, '\n')) {
        if (line.empty()) continue;
        text += line.starts_with(' ')
                    ? indented(printable(line), margin)
                    : wrap(printable(line), style.width, std::string(margin, ' '), margin + 2);
    }
    return text;
}

/// `number` counts from 1, and failures apart from the other findings.
std::string finding_text(const Finding& finding, std::size_t number, const Report& report,
                         const OutputOptions& options) {
    const TextStyle& style = options.style;
    if (std::ranges::count(report.warnings(), finding.problem) != 0)
        return format_warning(finding.problem, style);
    const bool in_full = options.verbose || number <= findings_with_evidence;
    const std::string evidence = in_full ? details_text(finding.evidence, options) : "";
    if (finding.is_failure) {
        return painted_lines(wrap(printable(finding.text()), style.width, "", 2), Ink::warning, style) +
               evidence + (in_full ? remedy_text(finding, 2, style) : "");
    }
    const std::string lead = std::to_string(number) + ". ";
    return painted_lines(wrap(printable(finding.text()), style.width, lead, lead.size()), Ink::bold, style) +
           indented(evidence, lead.size() - 2) + remedy_text(finding, lead.size(), style);
}

std::string findings_text(const Report& report, bool of_failures, const OutputOptions& options) {
    std::vector<const Finding*> findings = report.findings();
    if (findings.empty() && !of_failures && !report.without_findings.empty())
        return wrap(report.without_findings, options.style.width);
    std::erase_if(findings, [&](const Finding* finding) { return finding->is_failure != of_failures; });
    std::vector<std::string> parts;
    for (const Finding* finding : first_rows(findings, options.verbose ? 0 : most_findings))
        parts.push_back(finding_text(*finding, parts.size() + 1, report, options));
    if (const std::size_t rest = findings.size() - parts.size(); rest > 0) {
        parts.push_back(fmt::format("... and {}; --verbose shows all\n",
                                    count_of(rest, of_failures ? "other failure" : "other finding")));
    }
    return paragraphs(parts, of_failures ? "\n" : "");
}

std::string heading_text(const Report& report, const TextStyle& style) {
    return (report.title.empty()
                ? ""
                : paint(elide(printable(report.title), style.width), Ink::bold, style) + '\n') +
           (report.subtitle.empty() ? "" : wrap(printable(report.subtitle), style.width, "", 2));
}

}  // namespace

std::string text_report(Report& report, const OutputOptions& options) {
    std::vector<std::string> parts{heading_text(report, options.style)};
    for (const bool is_opening : {true, false}) {
        parts.push_back(findings_text(report, is_opening, options));
        for (const Section& section : report.sections) {
            if (section.opens_report == is_opening)
                parts.push_back(blocks_text(section.blocks, options, "\n"));
        }
    }
    std::string& warnings = parts.emplace_back();
    for (const Problem& warning : report.other_warnings()) warnings += format_warning(warning, options.style);
    return paragraphs(parts);
}

}  // namespace mpiprof

#include "resolver/report/difference_report.hpp"

#include <fmt/format.h>

#include <cmath>
#include <span>

#include "resolver/report/json.hpp"
#include "resolver/report/report.hpp"
#include "resolver/report/text_table.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/count_record.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t default_change_rows = 15;

/// The first cells of a row: the change, the same in percent, before and after.
std::vector<std::string> change_cells(const Metric& metric, const Change& change) {
    const auto cost = [&](Cost amount) { return format_cost(metric, static_cast<double>(amount)); };
    return {(change.difference() > 0 ? "+" : "") + cost(change.difference()), relative_change(change),
            cost(change.before), cost(change.after)};
}

TextTable change_table(std::initializer_list<Column> further_columns) {
    using enum Column::Kind;
    TextTable table{
        .columns = {{"change", number}, {"", number}, {"before", number, 2}, {"after", number, 2}}};
    table.columns.insert(table.columns.end(), further_columns);
    return table;
}

std::string function_changes(const Difference& difference, std::optional<std::size_t> top,
                             const TextStyle& style) {
    using enum Column::Kind;
    TextTable table =
        change_table({{"function", name}, {"module", text, 3, Ink::faint}, {"mark", word, 0, Ink::faint}});
    for (const FunctionChange& row : first_rows(difference.functions, top.value_or(default_change_rows))) {
        const Change& self = row.self;
        if (self.difference() == 0) continue;
        std::vector<std::string> marks;
        if (self.within_noise()) marks.emplace_back("noise");
        if (row.matched) marks.emplace_back(name_of(NamedBy::code_match));
        if (row.unverified) marks.emplace_back("unverified");
        std::vector<std::string>& cells = table.rows.emplace_back(change_cells(difference.metric, self));
        cells.insert(cells.end(), {row.name, std::string{base_name(row.module)}, join(marks, ",")});
    }
    return table.rows.empty() ? "No function's cost changed.\n" : format_table(table, style);
}

std::string hidden_rows(std::size_t count) {
    return count > 0 ? fmt::format("and {} more; --top=0 shows all\n", count) : "";
}

std::string library_changes(const Difference& difference, std::optional<std::size_t> top,
                            const TextStyle& style) {
    TextTable table{.columns = {{"changed", Column::Kind::text},
                                {"before", Column::Kind::text},
                                {"after", Column::Kind::text}}};
    const auto describe = [](const std::vector<Build>& builds) {
        std::vector<std::string> texts;
        for (const Build& build : builds)
            texts.push_back(build.path + (build.build_id.empty() ? "" : ' ' + build.build_id.substr(0, 8)));
        return texts.empty() ? "-" : join(texts, ", ");
    };
    for (const LibraryChange& library : first_rows(difference.libraries, top.value_or(default_change_rows))) {
        table.rows.push_back({library.name, describe(library.before), describe(library.after)});
    }
    if (table.rows.empty()) return "No library changed.\n";
    return format_table(table, style) + hidden_rows(difference.libraries.size() - table.rows.size());
}

std::string count_table(const char* title, std::span<const CountChange> rows, const TextStyle& style) {
    TextTable table =
        change_table({{title, Column::Kind::text}, {"mark", Column::Kind::word, 0, Ink::faint}});
    for (const CountChange& row : rows) {
        std::vector<std::string>& cells =
            table.rows.emplace_back(change_cells({.unit = row.unit}, row.count));
        cells.insert(cells.end(), {row.name, row.count.within_noise() ? "noise" : ""});
    }
    return format_table(table, style);
}

std::string count_changes(const Difference& difference, std::optional<std::size_t> top,
                          const TextStyle& style) {
    std::string text = count_table("event", difference.events, style);
    const std::span regions = first_rows(difference.regions, top.value_or(default_change_rows));
    if (regions.empty()) return text;
    return text + '\n' + printable(difference.metric.name) + " in regions:\n" +
           count_table("region", regions, style) + hidden_rows(difference.regions.size() - regions.size());
}

Json change_json(Json object, const Change& change) {
    object.update({{"before", change.before},
                   {"after", change.after},
                   {"change", change.difference()},
                   {"noise", std::llround(change.noise)},
                   {"within_noise", change.within_noise()}});
    return object;
}

Json counts_json(std::span<const CountChange> rows) {
    Json list = Json::array();
    for (const CountChange& row : rows)
        list.push_back(change_json({{"name", row.name}, {"unit", row.unit}}, row.count));
    return list;
}

Json builds_json(const std::vector<Build>& builds) {
    Json list = Json::array();
    for (const Build& build : builds)
        list.push_back({{"path", build.path}, {"build_id", or_null(build.build_id)}});
    return list;
}

}  // namespace

std::string relative_change(const Change& change) {
    if (change.difference() == 0) return "+0.0%";
    if (change.before == 0 || change.after == 0) return change.after != 0 ? "new" : "gone";
    return fmt::format("{:+.1f}%",
                       100 * static_cast<double>(change.difference()) / static_cast<double>(change.before));
}

std::string difference_text(const Difference& difference, std::optional<std::size_t> top,
                            const TextStyle& style) {
    const Change& total = difference.total;
    const auto side = [&](Cost cost, std::size_t ranks) {
        return format_cost(difference.metric, static_cast<double>(cost)) + " on " + count_of(ranks, "rank");
    };
    const bool is_of_counts = !difference.events.empty();
    const char* const noise =
        is_of_counts ? ", within the spread of the repetitions" : ", within sampling noise";
    const std::string headline =
        fmt::format("{}, {}: {} before, {} after: {}{}", difference.metric.name,
                    difference.metric.name == wall_time_event ? "of the longest rank" : "summed over ranks",
                    side(total.before, difference.ranks_before), side(total.after, difference.ranks_after),
                    relative_change(total), total.within_noise() ? noise : "");
    std::string text = wrap(printable(headline), style.width, "", 2) + '\n';
    text += is_of_counts
                ? count_changes(difference, top, style)
                : function_changes(difference, top, style) + '\n' + library_changes(difference, top, style);
    for (const Problem& warning : difference.warnings) text += format_warning(warning, style);
    return text;
}

std::string difference_json(const Difference& difference, std::optional<std::size_t> top) {
    Json functions = Json::array();
    for (const FunctionChange& row : first_rows(difference.functions, top.value_or(0))) {
        functions.push_back(change_json({{"name", row.name},
                                         {"module", or_null(row.module)},
                                         {"code_match", row.matched},
                                         {"unverified", row.unverified}},
                                        row.self));
    }
    Json libraries = Json::array();
    for (const LibraryChange& library : difference.libraries) {
        libraries.push_back({{"name", library.name},
                             {"before", builds_json(library.before)},
                             {"after", builds_json(library.after)}});
    }
    return format_json({{"schema", 1},
                        {"metric", difference.metric.name},
                        {"unit", difference.metric.unit},
                        {"ranks", {{"before", difference.ranks_before}, {"after", difference.ranks_after}}},
                        {"total", change_json(Json::object(), difference.total)},
                        {"functions", functions},
                        {"libraries", libraries},
                        {"counters", counts_json(difference.events)},
                        {"regions", counts_json(first_rows(difference.regions, top.value_or(0)))},
                        {"warnings", warnings_json(difference.warnings)}});
}

}  // namespace mpiprof

#include "resolver/report/difference_report.hpp"

#include <fmt/format.h>

#include <cmath>

#include "resolver/report/report.hpp"
#include "resolver/report/wording.hpp"
#include "resolver/text/json.hpp"
#include "resolver/text/text_table.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t default_change_rows = 15;

std::string function_changes(const Difference& difference, std::optional<std::size_t> top,
                             const TextStyle& style) {
    using enum Column::Kind;
    TextTable table{.columns = {{"change", number},
                                {"", number},
                                {"before", number, 2},
                                {"after", number, 2},
                                {"function", name},
                                {"module", text, 3, Ink::faint},
                                {"mark", word, 0, Ink::faint}}};
    const auto cost = [&](Cost amount) {
        return format_cost(difference.metric, static_cast<double>(amount));
    };
    for (const FunctionChange& row : first_rows(difference.functions, top.value_or(default_change_rows))) {
        const Change& self = row.self;
        if (self.difference() == 0) continue;
        std::vector<std::string> marks;
        if (self.within_noise()) marks.emplace_back("noise");
        if (row.matched) marks.emplace_back(name_of(NamedBy::code_match));
        if (row.unverified) marks.emplace_back("unverified");
        table.rows.push_back({(self.difference() > 0 ? "+" : "") + cost(self.difference()),
                              relative_change(self), cost(self.before), cost(self.after), row.name,
                              std::string{base_name(row.module)}, join(marks, ",")});
    }
    return table.rows.empty() ? "No function's cost changed.\n" : format_table(table, style);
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
    const std::size_t hidden = difference.libraries.size() - table.rows.size();
    if (table.rows.empty()) return "No library changed.\n";
    return format_table(table, style) +
           (hidden > 0 ? fmt::format("and {} more; --top=0 shows all\n", hidden) : "");
}

Json change_json(Json object, const Change& change) {
    object.update({{"before", change.before},
                   {"after", change.after},
                   {"change", change.difference()},
                   {"noise", std::llround(change.noise)},
                   {"within_noise", change.within_noise()}});
    return object;
}

Json builds_json(const std::vector<Build>& builds) {
    Json list = Json::array();
    for (const Build& build : builds)
        list.push_back({{"path", build.path}, {"build_id", or_null(build.build_id)}});
    return list;
}

}  // namespace

std::string relative_change(const Change& change) {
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
    const std::string headline =
        fmt::format("{}, summed over ranks: {} before, {} after: {}{}", difference.metric.name,
                    side(total.before, difference.ranks_before), side(total.after, difference.ranks_after),
                    relative_change(total), total.within_noise() ? ", within sampling noise" : "");
    std::string text = wrap(printable(headline), style.width, "", 2) + '\n' +
                       function_changes(difference, top, style) + '\n' +
                       library_changes(difference, top, style);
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
                        {"warnings", warnings_json(difference.warnings)}});
}

}  // namespace mpiprof

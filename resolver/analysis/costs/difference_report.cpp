// What changed between two profiles, as a report.
#include <fmt/format.h>

#include <cmath>

#include "resolver/analysis/costs/difference.hpp"
#include "resolver/report/report.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/count_record.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t usual_changes = 15;

/// `get` gives a row's change, and the unit of that.
void add_change_columns(DataTable& table, const std::function<std::pair<Change, Unit>(std::size_t)>& get) {
    const auto add = [&](const Column& column, auto cell) {
        table.add_column(column, [=](std::size_t row) { return std::apply(cell, get(row)); });
    };
    add({"change", "change", Unit::amount}, [](const Change& change, Unit unit) {
        return Cell{change.difference(),
                    (change.difference() > 0 ? "+" : "") + format_value(change.difference(), unit)};
    });
    add({"", "%", Unit::amount}, [](const Change& change, Unit) { return relative_change(change); });
    for (const auto& [key, side] : {std::pair{"before", &Change::before}, {"after", &Change::after}}) {
        add({.key = key, .label = key, .unit = Unit::amount, .dispensable = 2},
            [cost = side](const Change& change, Unit unit) {
                return Cell{change.*cost, format_value(change.*cost, unit)};
            });
    }
    add({"noise", "", Unit::amount}, [](const Change& change, Unit) { return std::llround(change.noise); });
    add({"within_noise", "", Unit::amount}, [](const Change& change, Unit) { return change.within_noise(); });
}

std::string change_marks(const FunctionChange& row) {
    std::vector<std::string> marks;
    if (row.self.within_noise()) marks.emplace_back("noise");
    if (row.matched) marks.emplace_back(name_of(NamedBy::code_match));
    if (row.unverified) marks.emplace_back("unverified");
    return join(marks, ",");
}

DataTable function_changes(const Difference& difference) {
    TableOf<FunctionChange> table{"functions", difference.functions};
    add_change_columns(table,
                       table.of_row([unit = unit_of(difference.metric.unit)](const FunctionChange& row) {
                           return std::pair{row.self, unit};
                       }));
    table.add({"name", "function", Unit::function}, &FunctionChange::name);
    table.add({"source", "source", Unit::text}, [](const FunctionChange& row) {
        return Cell{or_null(row.source), row.source};
    });
    table.add({.key = "module", .label = "module", .unit = Unit::path, .dispensable = 3, .faint = true},
              [](const FunctionChange& row) { return or_null(row.module); });
    table.add({.label = "mark", .faint = true}, change_marks);
    table.add({"code_match"}, &FunctionChange::matched);
    table.add({"unverified"}, &FunctionChange::unverified);
    table.add({"symbol"}, [](const FunctionChange& row) { return or_null(row.symbol); });
    table.follows_top = true;
    table.usual_rows = usual_changes;
    table.choose_rows([](const FunctionChange& row) { return row.self.difference() != 0; });
    return table;
}

Cell builds_cell(const std::vector<Build>& builds) {
    Json list = Json::array();
    std::vector<std::string> texts;
    for (const Build& build : builds) {
        list.push_back({{"path", build.path}, {"build_id", or_null(build.build_id)}});
        texts.push_back(build.path + (build.build_id.empty() ? "" : ' ' + build.build_id.substr(0, 8)));
    }
    return {list, texts.empty() ? "-" : join(texts, ", ")};
}

DataTable library_changes(const Difference& difference) {
    TableOf<LibraryChange> table{"libraries", difference.libraries};
    table.add({"name", "changed", Unit::text}, &LibraryChange::name);
    table.add({"before", "before", Unit::text},
              [](const LibraryChange& row) { return builds_cell(row.before); });
    table.add({"after", "after", Unit::text},
              [](const LibraryChange& row) { return builds_cell(row.after); });
    table.usual_rows = usual_changes;
    table.noun = "file";
    return table;
}

DataTable count_changes(std::string_view key, std::string label, const std::vector<CountChange>& rows) {
    TableOf<CountChange> table{key, rows};
    add_change_columns(table, table.of_row([](const CountChange& row) {
        return std::pair{row.count, unit_of(row.unit)};
    }));
    table.add({"name", std::move(label), Unit::text}, &CountChange::name);
    table.add({"unit"}, &CountChange::unit);
    table.add({.label = "mark", .faint = true},
              [](const CountChange& row) { return row.count.within_noise() ? "noise" : ""; });
    return table;
}

std::string describe_total(const Difference& difference) {
    const Change& total = difference.total;
    const auto side = [&](Cost cost, std::size_t ranks) {
        return format_value(cost, unit_of(difference.metric.unit)) + " on " + count_of(ranks, "rank");
    };
    const char* const noise =
        difference.events.empty() ? ", within sampling noise" : ", within the spread of the repetitions";
    return fmt::format("{}, {}: {} before, {} after: {}{}", difference.metric.name,
                       difference.metric.name == wall_time_event && !difference.events.empty()
                           ? "of the longest rank"
                           : "summed over ranks",
                       side(total.before, difference.ranks_before), side(total.after, difference.ranks_after),
                       relative_change(total), total.within_noise() ? noise : "");
}

Json change_record(const std::optional<Change>& change) {
    if (!change) return nullptr;
    DataTable table{.size = 1};
    add_change_columns(table, [&](std::size_t) { return std::pair{*change, Unit::amount}; });
    return table.records().front();
}

/// It mentions the waiting for cores only where that changes the answer.
Note describe_wall(const Change& wall, const std::optional<Change>& undisturbed) {
    const auto verdict = [](const Change& change) {
        return relative_change(change) + (change.within_noise() ? ", within the usual variation" : "");
    };
    std::string text = fmt::format("{} before, {} after: {}", format_duration(wall.before),
                                   format_duration(wall.after), verdict(wall));
    if (undisturbed &&
        static_cast<double>(std::abs(undisturbed->difference() - wall.difference())) > wall.noise)
        text += "; without the waiting for cores " + verdict(*undisturbed);
    return {.text = text, .label = "Wall time"};
}

}  // namespace

std::string relative_change(const Change& change) {
    if (change.difference() == 0) return "+0.0%";
    if (change.before == 0 || change.after == 0) return change.after != 0 ? "new" : "gone";
    return fmt::format("{:+.1f}%",
                       100 * static_cast<double>(change.difference()) / static_cast<double>(change.before));
}

Report difference_report(const Difference& difference) {
    Section section{.warnings = difference.warnings};
    section.fields = {{"metric", difference.metric.name},
                      {"unit", difference.metric.unit},
                      {"ranks", {{"before", difference.ranks_before}, {"after", difference.ranks_after}}},
                      {"total", change_record(difference.total)},
                      {"wall", change_record(difference.wall)},
                      {"wall_without_core_wait", change_record(difference.undisturbed_wall)}};
    if (difference.wall && difference.events.empty())
        section.blocks.emplace_back(describe_wall(*difference.wall, difference.undisturbed_wall));

    for (const auto& [table, otherwise] :
         {std::pair{function_changes(difference), "No function's cost changed."},
          {library_changes(difference), "No library changed."}}) {
        section.blocks.emplace_back(table);
        if (difference.events.empty() && table.rows_for_people().empty())
            section.blocks.emplace_back(Note{otherwise});
    }
    DataTable regions = count_changes("regions", "region", difference.regions);
    regions.follows_top = true;
    regions.caption = difference.metric.name + " in regions";
    regions.usual_rows = usual_changes;
    regions.noun = "region";
    section.blocks.insert(section.blocks.end(),
                          {count_changes("counters", "event", difference.events), regions});
    return {.subtitle = describe_total(difference), .sections = {section}};
}

}  // namespace mpiprof

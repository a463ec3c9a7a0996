#include "resolver/analysis/code_columns.hpp"

#include <cmath>

#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

Column mark_column() {
    return {"",
            "mark",
            Unit::word,
            "code-match: the name comes from equal code in another build. "
            "unverified: the file that gave the name is not proven to be the one that ran.",
            0,
            0,
            true,
            true};
}

}  // namespace

Frame declaration_of(const Symbols& symbols, FunctionId function) {
    if (!function) return {};
    return {function, symbols.functions[function].file, symbols.functions[function].line};
}

void add_code_columns(DataTable& table, const Analysis& analysis,
                      const std::function<Frame(std::size_t)>& place, const std::string& name_key) {
    const Symbols& symbols = analysis.symbols;
    const auto add = [&](const Column& column, auto get) {
        table.add_column(column, [&symbols, place, get](std::size_t row) {
            const Frame frame = place(row);
            return frame.function ? Cell{get(symbols.functions[frame.function], frame)} : Cell{nullptr};
        });
    };
    table.function = [place](std::size_t row) { return place(row).function; };
    table.add_column({name_key, "function", Unit::function}, [&symbols, place](std::size_t row) {
        const FunctionId function = place(row).function;
        return function ? symbols.functions[function].name : cut_stacks_name;
    });
    add({.key = "module", .label = "module", .unit = Unit::path, .faint = true, .may_go_below = true},
        [&](const Function& function, const Frame&) {
            return analysis.profile.modules[function.module].path;
        });
    add({"address"}, [](const Function& function, const Frame&) {
        return function.entry ? Json(format_hex(value(*function.entry))) : Json();
    });
    add({"file"},
        [&](const Function&, const Frame& frame) { return or_null(source_path(symbols, frame.file)); });
    add({"line"}, [](const Function&, const Frame& frame) { return unless_zero(frame.line); });
    add({"named_by"}, [](const Function& function, const Frame&) { return name_of(function.named_by); });
    add({"symbol"}, [](const Function& function, const Frame&) { return or_null(function.symbol); });
    add({"verified"},
        [&](const Function& function, const Frame&) { return symbols.modules[function.module].verified; });
    add({.label = "source", .unit = Unit::text, .may_go_below = true},
        [&](const Function&, const Frame& frame) { return short_source(symbols, frame.file, frame.line); });
    add(mark_column(),
        [&](const Function&, const Frame& frame) { return trust_mark(symbols, frame.function); });
}

Json code_record(const Analysis& analysis, const Frame& place) {
    DataTable table{.size = 1};
    add_code_columns(table, analysis, [&](std::size_t) { return place; });
    return table.records().front();
}

void add_spread_columns(DataTable& table, const Analysis& analysis,
                        const std::function<std::optional<Spread>(std::size_t)>& spread, bool for_people) {
    const auto add = [&](Column column, int dispensable, auto get) {
        if (!for_people) column.label.clear();
        column.dispensable = dispensable;
        table.add_column(std::move(column), [spread, get](std::size_t row) {
            const std::optional<Spread> known = spread(row);
            return known ? Cell{std::invoke(get, *known)} : Cell{nullptr};
        });
    };
    const Unit unit = analysis.cost_unit;
    add({"self_min", "min", unit, "The least self cost of any rank"}, 3, &Spread::min);
    add({"self_mean", "mean", unit, "The mean self cost of the ranks"}, 2, [&](const Spread& known) {
        return Cell{std::llround(known.mean), analysis.format_cost(known.mean)};
    });
    add({"self_max", "max", unit, "The highest self cost of any rank"}, 1, &Spread::max);
    add({"max_rank", "rank", Unit::id, "The rank with the highest self cost"}, 1, &Spread::max_rank);
}

DataTable stack_table(std::vector<StackLine> lines) {
    TableOf<StackLine> table{"", std::move(lines)};
    table.add({"function", "function", Unit::function}, &StackLine::function);
    table.add({"source", "source", Unit::text}, &StackLine::source);
    table.add({.key = "module", .label = "module", .unit = Unit::text, .dispensable = 1, .faint = true},
              &StackLine::module);
    table.add(mark_column(), &StackLine::mark);
    table.columns.back().key = "mark";
    return table;
}

}  // namespace mpiprof

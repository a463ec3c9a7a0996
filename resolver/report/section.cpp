#include "resolver/report/section.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {

Unit unit_of(std::string_view name) {
    return name == "ns" ? Unit::nanoseconds : name == "bytes" ? Unit::bytes : Unit::amount;
}

std::string format_value(const Json& value, Unit unit, double whole) {
    if (value.is_null()) return "";
    if (value.is_string() && unit != Unit::path) return value;
    const double number = value.is_number() ? value.get<double>() : 0;
    switch (unit) {
        case Unit::path:
            return value.get<std::string>().empty() ? "[unknown]"
                                                    : std::string{base_name(value.get<std::string>())};
        case Unit::ranks: return format_ranks(value.get<std::vector<RankNumber>>());
        case Unit::count: return format_count(value.get<std::int64_t>());
        case Unit::amount: return format_rounded(number);
        case Unit::nanoseconds: return format_duration(std::llround(number));
        case Unit::bytes:
            return (number < 0 ? "-" : "") + format_size(static_cast<std::uint64_t>(std::abs(number)));
        case Unit::share: return format_percent(number, whole);
        case Unit::ratio: return fmt::format("{:.2f}", number);
        default: return format_json(value, -1);
    }
}

std::string Column::text(std::size_t row) const {
    Cell content = cell(row);
    return content.shown ? std::move(*content.shown) : format_value(content.value, unit, whole);
}

void DataTable::add_column(Column more, std::function<Cell(std::size_t)> cell) {
    more.cell = std::move(cell);
    columns.push_back(std::move(more));
}

const Column& DataTable::column(std::string_view column_key) const {
    const auto found = std::ranges::find(columns, column_key, &Column::key);
    if (found == columns.end()) throw std::logic_error{fmt::format("{} has no column {}", key, column_key)};
    return *found;
}

std::vector<const Column*> DataTable::labelled_columns() const {
    std::vector<const Column*> labelled;
    for (const Column& one : columns) {
        if (!one.label.empty()) labelled.push_back(&one);
    }
    return labelled;
}

std::vector<std::size_t> DataTable::rows_for_people() const {
    if (chosen_rows) return *chosen_rows;
    std::vector<std::size_t> rows(size);
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
}

std::vector<const Column*> DataTable::keyed_columns() const {
    std::vector<const Column*> keyed;
    for (const Column& one : columns) {
        if (!one.key.empty()) keyed.push_back(&one);
    }
    // What a row is about stands before its figures.
    std::ranges::stable_sort(keyed, {}, [](const Column* one) { return one->unit > Unit::rank; });
    return keyed;
}

Json DataTable::records() const {
    const std::vector<const Column*> keyed = keyed_columns();
    Json::array_t list(size, Json::object());
    for (std::size_t row = 0; row < list.size(); ++row) {
        auto& members = list[row].get_ref<Json::object_t&>();
        members.reserve(keyed.size());
        for (const Column* one : keyed) members.emplace_back(one->key, one->cell(row).value);
    }
    return list;
}

std::string Note::sentence() const {
    std::vector<std::string> shares;
    for (const Part& part : parts) shares.push_back(part.name + ' ' + format_percent(part.share, 1));
    return text + (text.empty() || parts.empty() ? "" : ": ") + join(shares, ", ") +
           (remark.empty() ? "" : "; " + remark);
}

std::string Finding::text() const {
    return problem.what + (problem.cause.empty() ? "" : is_failure ? ": " : "; ") + problem.cause;
}

Cost nth_largest_total(const DataTable& tree, std::size_t place) {
    if (place >= tree.size) return 0;
    const Column& total = tree.column("total");
    std::vector<Cost> totals;
    for (std::size_t row = 0; row < tree.size; ++row) totals.push_back(total.cell(row).value);
    std::ranges::nth_element(totals, totals.begin() + static_cast<std::ptrdiff_t>(place), std::greater{});
    return totals[place];
}

}  // namespace mpiprof

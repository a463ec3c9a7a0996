// What an analysis returns: a section of findings, notes and typed tables. Call stacks and series over time
// are tables too, which a widget draws. Text, JSON, CSV and the page render any section, and know no feature.
//
//     TableOf<Rank> table{"hosts", ranks};
//     table.add({"rank", "rank", Unit::rank}, &Rank::number);
//     table.add({"cpu_ns", "CPU time", Unit::nanoseconds, "of all threads"}, &Rank::cpu_ns);
//     return {.key = "hosts", .title = "Hosts", .blocks = {table}};
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "resolver/model/symbols.hpp"
#include "resolver/report/json.hpp"

namespace mpiprof {

/// What a value is, which decides how it is written for people. JSON and CSV get the value itself.
enum class Unit {
    word,      ///< never shortened
    text,      ///< loses its middle where room is short
    function,  ///< loses its parameters and template arguments first
    path,      ///< people see the file's name alone
    ranks,     ///< a list, written "0,4-7"
    nested,    ///< a list or an object, which CSV cannot hold
    rank,      ///< the one that the row is about; the page filters by it
    id,        ///< any other number that is no quantity
    count,     ///< "1,616"
    amount,    ///< "4.56G"
    nanoseconds,
    bytes,
    share,  ///< people see it as a percentage of Column::whole
    ratio,
};

inline bool is_number(Unit unit) {
    return unit >= Unit::rank;
}

struct Cell {
    Json value;                        ///< null where it is not known
    std::optional<std::string> shown;  ///< for people, where the column's unit does not say enough

    template <class Value>
    requires std::constructible_from<Json, Value> Cell(Value known) : value(std::move(known)) {}
    template <class Value>
    Cell(const std::optional<Value>& known) : value(or_null(known)) {}
    Cell(Json known, std::string text) : value(std::move(known)), shown{std::move(text)} {}
};

/// The part of a cost that fell into one slice of the run; see timeline.hpp.
struct SliceCost {
    std::uint32_t slice = 0;
    Cost cost = 0;
};

struct Column {
    std::string key;    ///< in JSON and CSV; empty for a column that only restates others for people
    std::string label;  ///< in text and on the page; empty for a column that only programs get
    Unit unit = Unit::word;
    std::string meaning;  ///< where the label does not say it
    double whole = 0;     ///< see Unit::share
    int dispensable = 0;  ///< a narrow terminal drops the column with the highest value first
    bool faint = false;
    bool may_go_below = false;  ///< onto a second line of its row; see DataTable::one_line_width
    std::function<Cell(std::size_t row)> cell;

    /// Only in Report::sliced_sections. It adds up to the cell, by rising slice and without zeros.
    std::function<std::vector<SliceCost>(std::size_t row)> by_slice;

    /// As people read it. It may hold any bytes.
    std::string text(std::size_t row) const;
};

/// How people see a table.
enum class Widget {
    table,
    wide_table,    ///< columns that do not fit continue in a further table
    call_tree,     ///< stacks in reading order, with the keys depth, self and total: a flame graph
    call_graph,    ///< the same, with each function's callees listed once: callers and callees
    source_lines,  ///< with the keys file, line and self: the page opens a function to them
    heat_map,      ///< a row for each rank
    series,        ///< the first column is the time, and each further one a curve
    plot,          ///< the same through a few points, against any first column; only the page has it
    matrix,      ///< the first two columns are a cell's ranks, and the others its amounts; only for the page
    core_map,    ///< a row for each rank, with its host and cores; only for the page
    split_bars,  ///< a table whose shares are drawn as the parts of one bar
    hidden,      ///< only JSON and CSV have it
};

struct Entry;

/// A cell is computed when a format asks for it, so a terminal pays for twelve rows of a million.
struct DataTable {
    std::string key;  ///< in JSON, and for --table
    std::size_t size = 0;
    std::vector<Column> columns;

    bool in_json = true;       ///< false where it only rearranges another table
    bool is_main = false;      ///< CSV holds the first such table, unless --table names another
    bool follows_top = false;  ///< --top cuts it in JSON too
    std::string csv_columns;   ///< where CSV has released columns of its own: "key,title=key,..."

    Widget widget = Widget::table;
    std::string card;  ///< the title of a card on the page, if it is not to share that of its section
    std::string caption;
    std::vector<std::string> footnotes;
    std::optional<std::vector<std::size_t>> chosen_rows;  ///< those that people see; all by default
    std::optional<std::size_t> usual_rows;  ///< how many without --top; 0 is all, and none ignores --top
    std::string noun;                       ///< for saying how many rows were left out
    std::size_t one_line_width = 0;         ///< a narrower terminal may take two lines for a row

    std::function<Entry(std::size_t row)> entry;          ///< if set, people see a list of these
    std::function<FunctionId(std::size_t row)> function;  ///< links the rows of different tables

    void add_column(Column more, std::function<Cell(std::size_t row)> cell);

    const Column& column(std::string_view column_key) const;
    std::vector<const Column*> keyed_columns() const;
    std::vector<const Column*> labelled_columns() const;
    std::vector<std::size_t> rows_for_people() const;

    /// Each row as an object with the columns' keys.
    Json records() const;
};

/// Builds a table with a row for each of some items.
template <class Row>
class TableOf : public DataTable {
public:
    TableOf(std::string_view table_key, std::vector<Row> rows)
        : DataTable{.key = std::string{table_key}, .size = rows.size()},
          rows_{std::make_shared<const std::vector<Row>>(std::move(rows))} {}

    /// `get` is a member of Row or a function of one, and gives a Cell or its value.
    void add(Column more, auto get) { add_column(std::move(more), of_row(get)); }

    /// Turns a function of a Row into one of its number.
    auto of_row(auto get) const {
        return [rows = rows_, get](std::size_t row) { return std::invoke(get, (*rows)[row]); };
    }

    std::vector<std::size_t>& choose_rows(auto is_chosen) {
        std::vector<std::size_t>& chosen = chosen_rows.emplace();
        for (std::size_t row = 0; row < size; ++row) {
            if (std::invoke(is_chosen, (*rows_)[row])) chosen.push_back(row);
        }
        return chosen;
    }

private:
    std::shared_ptr<const std::vector<Row>> rows_;
};

/// A sentence. With parts it says how a whole is divided, and the page draws a bar.
struct Note {
    struct Part {
        std::string key;  ///< chooses its colour
        std::string name;
        double share = 0;
    };

    std::string text;
    std::string verbatim;  ///< further lines that are never wrapped, such as a command to paste
    std::string label;     ///< a word or two in the margin
    std::vector<Part> parts;
    std::string remark;  ///< on the parts

    /// The text with the parts and the remark.
    std::string sentence() const;
};

using Block = std::variant<Note, DataTable>;

struct Entry {
    std::string title;
    std::vector<Block> details;
};

/// Something that the reader should act on.
struct Finding {
    std::string kind;  ///< one of those in docs/reports.md
    Problem problem;
    bool is_failure = false;
    std::optional<std::int64_t> lost_ns;  ///< the wall time that the remedy could save
    std::vector<RankNumber> ranks;
    std::string function;
    std::vector<Block> evidence;
    std::optional<std::pair<std::int64_t, std::int64_t>> window_ns;  ///< where it shows best; see Timeline

    /// What was found, with its cause.
    std::string text() const;
};

struct Section {
    std::string key;
    std::string title;
    bool opens_report = false;  ///< it is read before the findings
    std::vector<Block> blocks;
    Json fields = Json::object();  ///< members of the JSON that are no table
    std::vector<Finding> findings;
    std::vector<Problem> warnings;
};

/// For a unit as measurements name it, such as "ns".
Unit unit_of(std::string_view name);

std::string format_value(const Json& value, Unit unit, double whole = 0);

/// A limit of 0 takes all.
template <class Row>
std::span<const Row> first_rows(const std::vector<Row>& rows, std::size_t limit) {
    return std::span{rows}.first(limit == 0 || limit > rows.size() ? rows.size() : limit);
}

/// Of a call tree: the total of its row in that place, if they were sorted by falling total; or 0.
Cost nth_largest_total(const DataTable& tree, std::size_t place);

}  // namespace mpiprof

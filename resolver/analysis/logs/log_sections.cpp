// What the tools that write a log have found: memory errors, and the time in system calls.
#include <fmt/format.h>

#include <algorithm>

#include "resolver/analysis/code_columns.hpp"
#include "resolver/analysis/logs/logs.hpp"
#include "resolver/analysis/sections.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t usual_log_rows = 10;
constexpr std::size_t frames_of_an_error = 6;
constexpr std::size_t crashes_with_last_calls = 2;

Json frames_json(const std::vector<NamedFrame>& frames) {
    Json list = Json::array();
    for (const auto& [function, module, file, line] : frames) {
        list.push_back({{"name", or_null(function)},
                        {"module", or_null(module)},
                        {"file", or_null(file)},
                        {"line", unless_zero(line)}});
    }
    return list;
}

DataTable named_stack(const std::vector<NamedFrame>& frames, const View& view) {
    std::vector<StackLine> lines;
    for (const auto& [function, module, file, line] :
         first_rows(frames, view.verbose ? 0 : frames_of_an_error)) {
        lines.push_back({function.empty() ? "??" : function,
                         file.empty() ? "" : fmt::format("{}:{}", base_name(file), line),
                         std::string{base_name(module)}});
    }
    return stack_table(std::move(lines));
}

Entry error_entry(const MemoryError& error, const View& view) {
    const std::string what =
        error.leaked_bytes > 0
            ? fmt::format("{} leaked in {}", format_size(error.leaked_bytes), count_of(error.count, "block"))
            : error.what + ", " + count_of(error.count, "time");
    Entry entry{what + ", on " + name_ranks(error.ranks), {named_stack(error.frames, view)}};
    if (!error.origin.empty())
        entry.details.insert(entry.details.end(),
                             {Note{error.origin}, named_stack(error.origin_frames, view)});
    return entry;
}

/// The innermost frame that has a source line; valgrind's own malloc has none.
NamedFrame place_of(const MemoryError& error) {
    const auto frame =
        std::ranges::find_if(error.frames, [](const NamedFrame& one) { return !one.file.empty(); });
    return frame != error.frames.end() ? *frame : NamedFrame{};
}

/// One kind of system call on one rank, or a sum of those.
struct CallRow {
    RankNumber rank = 0;
    std::string name;
    CallTally tally;
    std::int64_t most_ns = 0;  ///< of a sum: the time of its largest part, whose rank and name it has
};

TableOf<CallRow> tally_table(std::string_view key, std::vector<CallRow> rows) {
    TableOf<CallRow> table{key, std::move(rows)};
    table.in_json = false;
    table.usual_rows = usual_log_rows;
    table.add({"wall_ns", "time", Unit::nanoseconds, "The wall time inside the calls, summed over threads"},
              [](const CallRow& row) { return row.tally.wall_ns; });
    table.add({"calls", "calls", Unit::count}, [](const CallRow& row) { return row.tally.calls; });
    table.add({"errors", "errors", Unit::count}, [](const CallRow& row) { return row.tally.errors; });
    return table;
}

/// The longest first.
template <class Key>
std::vector<CallRow> sum_by(const std::vector<CallRow>& rows, Key CallRow::*key) {
    std::map<Key, CallRow> sums;
    for (const CallRow& row : rows) {
        CallRow& sum = sums.try_emplace(row.*key, CallRow{.most_ns = -1}).first->second;
        const auto [calls, errors, wall_ns] = row.tally;
        sum.tally = {sum.tally.calls + calls, sum.tally.errors + errors, sum.tally.wall_ns + wall_ns};
        if (wall_ns > sum.most_ns) sum = {row.rank, row.name, sum.tally, wall_ns};
    }
    std::vector<CallRow> sorted;
    for (const auto& [own, sum] : sums) sorted.push_back(sum);
    std::ranges::stable_sort(sorted, std::greater{}, [](const CallRow& row) { return row.tally.wall_ns; });
    return sorted;
}

std::vector<CallRow> call_rows(std::span<const TracedRank> traces) {
    std::vector<CallRow> rows;
    for (const TracedRank& trace : traces) {
        for (const auto& [name, tally] : trace.calls) rows.push_back({trace.rank, name, tally});
    }
    return rows;
}

DataTable trace_table(const std::vector<TracedRank>& traces) {
    TableOf<TracedRank> table{"system_calls", traces};
    table.widget = Widget::hidden;
    table.add({"rank", "", Unit::rank}, &TracedRank::rank);
    table.add({"calls", "", Unit::nested}, [](const TracedRank& trace) {
        TableOf<CallRow> calls = tally_table("", call_rows({&trace, 1}));
        calls.add({"name"}, &CallRow::name);
        return calls.records();
    });
    table.add({"signal"}, [](const TracedRank& trace) { return or_null(trace.fatal_signal); });
    table.add({"last_calls", "", Unit::nested}, &TracedRank::last_calls);
    return table;
}

bool is_default_view(const View& view) {
    return view.by == Grouping::function && !view.tree;
}

}  // namespace

Section memory_error_section(const Analysis& analysis) {
    const View& view = analysis.view;
    Section section{.key = "memory-errors", .title = "Memory errors"};
    const auto errors = find_memory_errors(analysis.profile, view.ranks, section.warnings);
    if (!errors) return section;

    TableOf<MemoryError> table{"memory_errors", *errors};
    table.add({"kind"}, &MemoryError::kind);
    table.add({"what"}, &MemoryError::what);
    table.add({"function"}, [](const MemoryError& error) { return or_null(place_of(error).function); });
    table.add({"file"}, [](const MemoryError& error) { return or_null(place_of(error).file); });
    table.add({"line"}, [](const MemoryError& error) { return unless_zero(place_of(error).line); });
    table.add({"ranks", "", Unit::ranks}, &MemoryError::ranks);
    table.add({"count"}, &MemoryError::count);
    table.add({"leaked_bytes"}, &MemoryError::leaked_bytes);
    table.add({"inside_mpi"}, &MemoryError::inside_mpi);
    table.add({"frames", "", Unit::nested},
              [](const MemoryError& error) { return frames_json(error.frames); });
    table.add({"origin"}, [](const MemoryError& error) { return or_null(error.origin); });
    table.add({"origin_frames", "", Unit::nested},
              [](const MemoryError& error) { return frames_json(error.origin_frames); });
    table.is_main = is_default_view(view);
    table.entry = table.of_row([&](const MemoryError& error) { return error_entry(error, view); });
    table.usual_rows = usual_log_rows;
    table.noun = "error";
    const std::size_t shown =
        table.choose_rows([&](const MemoryError& error) { return !view.fold || !error.inside_mpi; }).size();

    std::string closing = "memcheck found " + (shown == 0 ? "no errors" : count_of(shown, "distinct error")) +
                          (view.fold ? " in the program." : ".");
    if (shown < table.size)
        closing += fmt::format(" --no-fold shows {} more in MPI's own start-up, shut-down and threads.",
                               table.size - shown);
    section.blocks = {table, Note{closing}};
    return section;
}

Section system_call_section(const Analysis& analysis) {
    const auto traces = find_system_calls(analysis.profile, analysis.view.ranks);
    if (!traces) return {};
    Section section{.key = "system-calls", .title = "System calls", .blocks = {trace_table(*traces)}};
    std::size_t crashes = 0;
    for (const TracedRank& trace : *traces) {
        if (trace.fatal_signal.empty() || ++crashes > crashes_with_last_calls) continue;
        TableOf<std::string> last{"", trace.last_calls};
        last.in_json = false;
        last.add(
            {"",
             fmt::format("The last system calls of rank {} before its {}", trace.rank, trace.fatal_signal),
             Unit::text},
            std::identity{});
        section.blocks.emplace_back(last);
    }

    const std::vector<CallRow> rows = call_rows(*traces);
    TableOf<CallRow> each = tally_table("system_call_times", rows);
    each.add({"rank"}, &CallRow::rank);
    each.add({"name"}, &CallRow::name);
    each.csv_columns = "rank,name,calls,errors,wall_ns";
    each.is_main = is_default_view(analysis.view);
    each.widget = Widget::hidden;

    TableOf<CallRow> by_name = tally_table("", sum_by(rows, &CallRow::name));
    by_name.add({"", "system call"}, &CallRow::name);
    by_name.add({"", "most on", Unit::text}, [](const CallRow& row) {
        return fmt::format("rank {}, {}", row.rank, format_duration(row.most_ns));
    });
    TableOf<CallRow> by_rank = tally_table("", sum_by(rows, &CallRow::rank));
    by_rank.add({"", "rank", Unit::rank}, &CallRow::rank);
    by_rank.add({"", "most in", Unit::text},
                [](const CallRow& row) { return row.name + ", " + format_duration(row.most_ns); });
    section.blocks.insert(section.blocks.end(), {each, by_name, by_rank});
    return section;
}

}  // namespace mpiprof

#include "resolver/report/tool_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "resolver/report/text_table.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t default_tool_rows = 10;
constexpr std::size_t frames_of_an_error = 6;

std::string named_stack(const Report& report, const std::vector<NamedFrame>& frames) {
    std::string text;
    for (const NamedFrame& frame : first_rows(frames, report.verbose ? 0 : frames_of_an_error)) {
        const std::string place = frame.file.empty()
                                      ? std::string{base_name(frame.module)}
                                      : fmt::format("{}:{}", base_name(frame.file), frame.line);
        const std::string name =
            shorten_name(printable(frame.function.empty() ? "??" : frame.function), report.style.width / 2);
        text += elide("    " + name + "  " + printable(place), report.style.width) + '\n';
    }
    return text;
}

std::string memory_error_text(const Report& report, const MemoryError& error) {
    const std::string what =
        error.leaked_bytes > 0
            ? fmt::format("{} leaked in {}", format_size(error.leaked_bytes), count_of(error.count, "block"))
            : error.what + ", " + count_of(error.count, "time");
    std::string text =
        paint(wrap(printable(what + ", on " + name_ranks(error.ranks)), report.style.width, "", 2), Ink::bold,
              report.style);
    text += named_stack(report, error.frames);
    if (!error.origin.empty())
        text += wrap(printable(error.origin), report.style.width, "  ", 2) +
                named_stack(report, error.origin_frames);
    return text;
}

std::string memory_section(const Report& report, std::vector<MemoryError> errors) {
    const std::size_t in_mpi =
        report.summary.view.fold
            ? std::erase_if(errors, [](const MemoryError& error) { return error.inside_mpi; })
            : 0;
    std::vector<std::string> parts;
    for (const MemoryError& error : top_rows(report, errors, default_tool_rows))
        parts.push_back(memory_error_text(report, error));
    std::string closing = "memcheck found " +
                          (errors.empty() ? "no errors" : count_of(errors.size(), "distinct error")) +
                          " in the program.";
    if (parts.size() < errors.size()) closing += " --top=0 shows all.";
    if (in_mpi > 0)
        closing +=
            fmt::format(" --no-fold shows {} more in MPI's own start-up, shut-down and threads.", in_mpi);
    parts.push_back(wrap(closing, report.style.width));
    return join(parts, "\n");
}

void add_tally(CallTally& sum, const CallTally& more) {
    sum = {sum.calls + more.calls, sum.errors + more.errors, sum.wall_ns + more.wall_ns};
}

std::vector<std::string> tally_cells(const CallTally& tally) {
    return {format_duration(tally.wall_ns), format_count(static_cast<std::int64_t>(tally.calls)),
            format_count(static_cast<std::int64_t>(tally.errors))};
}

struct LabelledTally {
    std::string label;
    CallTally sum;
    std::string largest;  ///< the part with the most time
    std::int64_t largest_ns = -1;

    void add(const std::string& part, const CallTally& tally) {
        add_tally(sum, tally);
        if (tally.wall_ns > largest_ns) std::tie(largest, largest_ns) = std::pair{part, tally.wall_ns};
    }
};

std::string tally_table(const Report& report, std::vector<LabelledTally> rows, const std::string& label,
                        const std::string& largest) {
    using enum Column::Kind;
    std::ranges::stable_sort(rows, std::greater{}, [](const LabelledTally& row) { return row.sum.wall_ns; });
    TextTable table{
        .columns = {{"time", number}, {"calls", number}, {"errors", number}, {label}, {largest, text}}};
    for (const LabelledTally& row : top_rows(report, rows, default_tool_rows)) {
        std::vector<std::string>& cells = table.rows.emplace_back(tally_cells(row.sum));
        cells.insert(cells.end(), {row.label, row.largest + ", " + format_duration(row.largest_ns)});
    }
    return format_table(table, report.style);
}

std::string trace_section(const Report& report, const std::vector<TracedRank>& traces) {
    std::map<std::string, LabelledTally> by_call;
    std::vector<LabelledTally> by_rank;
    std::string last_calls;
    std::size_t crashes = 0;
    for (const TracedRank& trace : traces) {
        LabelledTally& of_rank = by_rank.emplace_back(LabelledTally{std::to_string(trace.rank)});
        for (const auto& [name, tally] : trace.calls) {
            of_rank.add(name, tally);
            by_call.try_emplace(name, LabelledTally{name}).first->second.add("rank " + of_rank.label, tally);
        }
        if (trace.fatal_signal.empty() || ++crashes > 2) continue;
        last_calls +=
            fmt::format("The last system calls of rank {} before its {}:\n", trace.rank, trace.fatal_signal);
        for (const std::string& call : trace.last_calls)
            last_calls += elide("    " + printable(call), report.style.width) + '\n';
        last_calls += '\n';
    }
    std::vector<LabelledTally> calls;
    for (const auto& [name, row] : by_call) calls.push_back(row);
    return last_calls + tally_table(report, calls, "system call", "most on") + '\n' +
           tally_table(report, by_rank, "rank", "most in");
}

/// From the events of cachegrind, or of callgrind with its simulations on.
std::string miss_rates(const Report& report) {
    const auto total = [&](std::initializer_list<std::string_view> events) {
        Cost sum = 0;
        for (const MetricId id : report.profile.metrics.ids()) {
            if (std::ranges::count(events, report.profile.metrics[id].name) > 0)
                sum += report.summary.metrics[id].total;
        }
        return static_cast<double>(sum);
    };
    std::vector<std::string> rates;
    if (const double accesses = total({"Dr", "Dw"}); accesses > 0) {
        rates.push_back(format_percent(total({"D1mr", "D1mw"}), accesses) +
                        " of data accesses miss the first-level cache (--metric=D1mr), " +
                        format_percent(total({"DLmr", "DLmw"}), accesses) + " the last (DLmr)");
    }
    if (const double branches = total({"Bc", "Bi"}); branches > 0) {
        rates.push_back(format_percent(total({"Bcm", "Bim"}), branches) +
                        " of branches are mispredicted (Bcm)");
    }
    return rates.empty() ? "" : wrap(join(rates, "; "), report.style.width, "Simulated  ", 11);
}

}  // namespace

std::vector<std::string> tool_sections(const Report& report) {
    const ToolResults& results = report.tool_results;
    return {results.memory_errors ? memory_section(report, *results.memory_errors) : "",
            results.traces ? trace_section(report, *results.traces) : "", miss_rates(report)};
}

}  // namespace mpiprof

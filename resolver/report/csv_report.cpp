// The report for spreadsheets: the one table that --by or --tree names. What is unknown is empty.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "resolver/report/count_wording.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// A spreadsheet would run text that starts like a formula, so that gets an apostrophe in front.
std::string csv_cell(std::string_view raw) {
    std::string text = (raw.find_first_of("=+-@") == 0 ? "'" : "") + printable(raw);
    if (text.find_first_of(",;\"") == std::string::npos) return text;
    std::string quoted = "\"";
    for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
    return quoted + '"';
}

std::string csv_cell(std::integral auto number) {
    return std::to_string(number);
}

template <class Value>
std::string csv_cell(const std::optional<Value>& known) {
    return known ? csv_cell(*known) : "";
}

std::string csv_cells(const auto&... values) {
    return join(std::vector<std::string>{csv_cell(values)...}, ",");
}

std::optional<std::uint32_t> if_known(std::uint32_t number) {
    return number != 0 ? std::optional{number} : std::nullopt;
}

constexpr std::string_view code_columns = "name,module,address,file,line,named_by,verified";

std::string code_cells(const Report& report, const Frame& frame) {
    const Function& function = report.symbols.functions[frame.function];
    return csv_cells(function.name, report.profile.modules[function.module].path,
                     function.entry ? format_hex(value(*function.entry)) : "",
                     source_path(report.symbols, frame.file), if_known(frame.line),
                     name_of(function.named_by), report.symbols.modules[function.module].verified);
}

std::string declaration_cells(const Report& report, FunctionId id) {
    return code_cells(report, {id, report.symbols.functions[id].file, report.symbols.functions[id].line});
}

constexpr std::string_view self_columns = ",self,self_min,self_mean,self_max,max_rank";

std::string self_cells(Cost self, const std::optional<Spread>& spread) {
    if (!spread) return ',' + csv_cell(self) + ",,,,";
    return ',' + csv_cells(self, spread->min, std::llround(spread->mean), spread->max, spread->max_rank);
}

std::string csv_row(const Report& report, const FunctionCost& row) {
    return declaration_cells(report, row.function) + self_cells(row.self, row.spread) + ',' +
           csv_cell(row.total);
}

std::string csv_row(const Report& report, const LineCost& row) {
    return code_cells(report, row.line) + self_cells(row.self, row.spread);
}

std::string csv_row(const Report& report, const ModuleCost& row) {
    const Module& module = report.profile.modules[row.module];
    const ModuleSources& sources = report.symbols.modules[row.module];
    return csv_cells(module.path, module.build_id, sources.symbols_from, sources.matched_with,
                     sources.verified, row.unnamed) +
           self_cells(row.self, row.spread);
}

std::string csv_row(const Report& report, const RankCost& row) {
    const Rank& rank = report.profile.ranks[row.rank];
    return csv_cells(rank.number, rank.host, name_of(rank.data), rank.exit_code,
                     rank.signal ? signal_name(*rank.signal) : "", rank.wall_ns, row.unsampled_ns) +
           ',' +
           (row.cost ? csv_cells(row.cost->total, row.cost->mpi, row.cost->startup, row.cost->openmp_wait)
                     : ",,,") +
           ',' + (row.wall ? csv_cells(row.wall->mpi, row.wall->startup) : ",");
}

std::string csv_row(const Report& report, const ThreadCost& row) {
    return csv_cells(report.profile.ranks[row.rank].number, if_known(row.pid), if_known(row.tid), row.name,
                     row.total);
}

std::string csv_row(const Report& report, const TreeRow& row) {
    return (row.function ? declaration_cells(report, row.function) : "[cut stacks],,,,,,") + ',' +
           csv_cells(row.depth, row.self, row.total);
}

template <class Row>
std::string csv_table(const Report& report, std::string columns, const std::vector<Row>& rows) {
    columns += '\n';
    for (const Row& row : top_rows(report, rows)) columns += csv_row(report, row) + '\n';
    return columns;
}

std::string figure_cell(const Figure& figure, std::optional<double> value) {
    if (!value) return "";
    return figure.is_ratio() ? fmt::format("{:.6f}", *value) : csv_cell(std::llround(*value));
}

constexpr std::string_view figure_columns =
    "calls,total,min,mean,max,max_rank,repetitions_min,repetitions_max,running,user_only,unavailable";

std::string figure_cells(const CountedScope& scope, const Figure& figure) {
    const auto cell = [&](double value) { return figure_cell(figure, value) + ','; };
    std::string cells =
        (scope.path.empty() ? "" : csv_cell(scope.calls)) + ',' + figure_cell(figure, figure.total) + ',';
    const std::optional<FigureSpread>& spread = figure.spread;
    cells +=
        spread ? cell(spread->min) + cell(spread->mean) + cell(spread->max) + csv_cell(spread->max_rank) + ','
               : ",,,,";
    cells += figure.total
                 ? cell(std::ranges::min(figure.by_repetition)) +
                       cell(std::ranges::max(figure.by_repetition)) + fmt::format("{:.4f},", figure.running)
                 : ",,,";
    return cells + csv_cells(figure.user_only, figure.unavailable);
}

/// A row for each figure of the program and of each region; with --by=rank, one for each rank of it.
std::string counts_csv(const Counts& counts, bool by_rank) {
    std::string text =
        "region,name,unit," + std::string{by_rank ? "rank,host,complete,value" : figure_columns} + '\n';
    const auto add_scope = [&](const CountedScope& scope) {
        for (const Figure& figure : scope.figures) {
            const std::string start =
                csv_cells(join(scope.path, "/"), figure.name, name_of(figure.unit)) + ',';
            if (!by_rank) text += start + figure_cells(scope, figure) + '\n';
            for (std::size_t i = 0; by_rank && i < counts.ranks.size(); ++i) {
                const auto& [number, host, is_complete] = counts.ranks[i];
                text += start + csv_cells(number, host, is_complete) + ',' +
                        figure_cell(figure, figure.by_rank[i]) + '\n';
            }
        }
    };
    add_scope(counts.program);
    std::ranges::for_each(counts.regions, add_scope);
    return text;
}

}  // namespace

std::string csv_report(const Report& report) {
    const Summary& summary = report.summary;
    if (const auto& counts = report.tool_results.counts; counts && report.profile.job.tool == "stat")
        return counts_csv(*counts, summary.view.by == Grouping::rank);
    const std::string code{code_columns};
    const std::string self{self_columns};
    if (summary.view.tree) return csv_table(report, code + ",depth,self,total", summary.tree);
    switch (summary.view.by) {
        case Grouping::line: return csv_table(report, code + self, summary.lines);
        case Grouping::thread: return csv_table(report, "rank,pid,tid,name,total", summary.threads);
        case Grouping::module:
            return csv_table(report, "path,build_id,symbols_from,matched_with,verified,unnamed" + self,
                             summary.modules);
        case Grouping::rank:
            return csv_table(report,
                             "rank,host,data,exit_code,signal,wall_ns,unsampled_ns,"
                             "total,mpi,startup,openmp_wait,mpi_wall_ns,startup_wall_ns",
                             summary.ranks);
        case Grouping::function: break;
    }
    return csv_table(report, code + self + ",total", summary.functions);
}

}  // namespace mpiprof

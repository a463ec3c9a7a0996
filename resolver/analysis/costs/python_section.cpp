// Python programs: how to see their functions where a profile shows only the interpreter, and their hottest
// lines where it has those.
#include "resolver/analysis/costs/python_section.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "resolver/analysis/costs/annotation.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/import/run/watch_kinds.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

/// Of the computing. Below this, Python only steers compiled code, whose names the profile has.
constexpr double least_interpreted_share = 0.2;

/// For each rank. Importing a few modules takes nearly so long.
constexpr Cost least_interpreted_ns = 200'000'000;

constexpr std::size_t most_python_lines = 5;

std::optional<Finding> interpreter_finding(const Analysis& analysis) {
    const Summary& summary = analysis.summary;
    Cost cost = 0;
    for (const FunctionId id : summary.computed.ids()) {
        if (summary.computed[id] != 0 &&
            is_python_interpreter(analysis.profile.modules[analysis.symbols.functions[id].module]))
            cost += summary.computed[id];
    }
    const auto ranks =
        std::ranges::count_if(summary.ranks, [](const RankCost& rank) { return rank.cost.has_value(); });
    const auto amount = static_cast<double>(cost);
    if (cost <= 0 || amount < least_interpreted_share * static_cast<double>(summary.cost.compute()) ||
        amount < least_share_of_finding * analysis.whole_cost ||
        (analysis.metric.unit == "ns" && cost < ranks * least_interpreted_ns))
        return std::nullopt;

    const std::vector<std::string>& command = analysis.profile.job.command;
    return Finding{
        .kind = "python",
        .problem = {
            .what = fmt::format("{} of the cost is in the Python interpreter, and this profile cannot show "
                                "which Python code it ran",
                                analysis.format_share(cost)),
            .remedy = "To see the functions and lines of Python, run: mpiprof --tool=py-spy " +
                      (command.empty() ? "COMMAND" : shell_line(command))}};
}

struct PythonLine {
    Frame frame;
    Cost self = 0;
};

std::vector<PythonLine> hottest_python_lines(const Analysis& analysis) {
    std::map<LocationId, Cost> costs;
    for (const StackId id : analysis.summary.stack_costs.ids()) {
        if (const Cost cost = analysis.summary.stack_costs[id]; cost > 0)
            costs[analysis.profile.stacks[id].location] += cost;
    }
    std::vector<PythonLine> lines;
    for (const auto& [location, cost] : costs) {
        const Frame frame = analysis.symbols.locations[location].frames.front();
        if (frame.line != 0 && static_cast<double>(cost) >= least_share_of_finding * analysis.whole_cost)
            lines.push_back({frame, cost});
    }
    std::ranges::stable_sort(lines, std::greater{}, &PythonLine::self);
    lines.resize(std::min(lines.size(), most_python_lines));
    return lines;
}

/// Empty where the file is gone, or has changed since.
std::string code_at(const Analysis& analysis, const Frame& frame) {
    const Module& module = analysis.profile.modules[analysis.symbols.functions[frame.function].module];
    const SourceText source =
        read_source(source_path(analysis.symbols, frame.file), module, analysis.job->modules->search());
    if (!source.remark.empty() || frame.line > source.lines.size()) return "";
    const std::string& line = source.lines[frame.line - 1];
    return line.substr(std::min(line.size(), line.find_first_not_of(' ')));
}

/// A function of Python often has a whole program in it, so its name says too little.
DataTable python_line_table(const Analysis& analysis) {
    TableOf<PythonLine> table{"python_lines", hottest_python_lines(analysis)};
    const Symbols& symbols = analysis.symbols;
    table.add(analysis.share_column("self", "self",
                                    "The share of the cost that was spent in this line, with the "
                                    "compiled code that it calls"),
              &PythonLine::self);
    table.add({"", "source", Unit::text},
              [&](const PythonLine& row) { return short_source(symbols, row.frame.file, row.frame.line); });
    table.add({"file"}, [&](const PythonLine& row) { return source_path(symbols, row.frame.file); });
    table.add({"line", "", Unit::id}, [](const PythonLine& row) { return row.frame.line; });
    table.add({"function", "function", Unit::function},
              [&](const PythonLine& row) { return symbols.functions[row.frame.function].name; });
    table.add({"code", "code", Unit::text},
              [&](const PythonLine& row) { return or_null(code_at(analysis, row.frame)); });
    table.function = table.of_row([](const PythonLine& row) { return row.frame.function; });
    table.caption = "Hottest lines of Python";
    table.widget =
        analysis.view.shows(Grouping::function) && table.size != 0 ? Widget::table : Widget::hidden;
    return table;
}

/// py-spy drops the samples that it is too slow for, and does not count them.
std::optional<Problem> missing_samples(const Analysis& analysis) {
    constexpr std::int64_t least_gap_ns = 1'000'000'000;
    std::vector<RankNumber> ranks;
    for (const RankCost& row : analysis.summary.ranks) {
        const Rank& rank = analysis.profile.ranks[row.rank];
        const std::int64_t cpu_ns = watch_of(rank).value_or(WatchRecord{}).cpu_ns;
        if (row.cost && cpu_ns - row.cost->total > std::max(least_gap_ns, cpu_ns / 2))
            ranks.push_back(rank.number);
    }
    if (ranks.empty()) return std::nullopt;
    return Problem{
        .what = "py-spy has samples for less than half of the CPU time of " + name_ranks(ranks) +
                ", so the times are too low",
        .cause = "it falls behind where stacks are hundreds of frames deep, or where it has no core",
        .remedy = "record again with --frequency=10"};
}

}  // namespace

bool is_python_interpreter(const Module& module) {
    const std::string_view name = base_name(module.path);
    return module.kind == ModuleKind::file &&
           (name == "python" || starts_with_any(name, {"python2", "python3", "libpython2", "libpython3"}));
}

Section python_section(const Analysis& analysis) {
    Section section{.key = "python", .title = "Python"};
    if (!analysis.has_costs()) return section;
    if (tool_info(analysis.profile.job.tool).sees_only_python) {
        section.blocks.emplace_back(python_line_table(analysis));
        const bool is_whole_run = analysis.metric.name == "active-time" && !analysis.view.window;
        if (auto problem = is_whole_run ? missing_samples(analysis) : std::nullopt)
            section.warnings.push_back(std::move(*problem));
    } else if (std::optional<Finding> finding = interpreter_finding(analysis)) {
        section.findings.push_back(std::move(*finding));
    }
    return section;
}

}  // namespace mpiprof

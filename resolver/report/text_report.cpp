// The report for a terminal: what ran, where the time went, the code, and what to do about problems.
#include <fmt/format.h>

#include <algorithm>

#include "resolver/report/activity_text.hpp"
#include "resolver/report/code_text.hpp"
#include "resolver/report/count_text.hpp"
#include "resolver/report/crash_text.hpp"
#include "resolver/report/module_table.hpp"
#include "resolver/report/text_table.hpp"
#include "resolver/report/tool_text.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

std::string headline(const Report& report) {
    const JobDescription& job = report.profile.job;
    std::string text;
    if (!job.command.empty()) {
        text = paint(elide(printable(shell_line(job.command)), report.style.width), Ink::bold, report.style) +
               '\n';
    }
    std::string facts = describe_job(report);
    std::vector<std::string> others;
    for (const MetricId id : report.profile.metrics.ids()) {
        if (id != report.summary.metric) others.push_back(report.profile.metrics[id].name);
    }
    if (!others.empty()) facts += " (--metric also takes " + join(others, ", ") + ")";
    return text + wrap(printable(facts), report.style.width, "", 2);
}

std::string thread_table(const Report& report) {
    using enum Column::Kind;
    TextTable table{.columns = {{"share", number},
                                {"cost", number},
                                {"rank", number},
                                {"process", number},
                                {"thread", number},
                                {"name", text}}};
    std::vector<ThreadCost> threads = report.summary.threads;
    std::ranges::stable_sort(threads, std::greater{}, &ThreadCost::total);
    const auto known = [](std::uint32_t id) { return id == 0 ? "" : std::to_string(id); };
    for (const ThreadCost& thread : top_rows(report, threads, 32)) {
        table.rows.push_back({format_share(report, thread.total),
                              format_cost(report, static_cast<double>(thread.total)),
                              std::to_string(report.profile.ranks[thread.rank].number), known(thread.pid),
                              known(thread.tid), thread.name});
    }
    return format_table(table, report.style);
}

std::string code_caption(const Report& report, std::string_view what) {
    const Summary& summary = report.summary;
    std::string text{what};
    if (summary.view.fold && summary.cost.mpi > 0) text += " outside MPI and start-up";
    if (summary.ranks.size() > 1)
        text += "; min, mean and max are self cost over ranks, with the slowest rank";
    return wrap(text + ':', report.style.width);
}

std::string tree_section(const Report& report) {
    switch (report.profile.shape) {
        case CostShape::stacks: return call_tree(report);
        case CostShape::arcs:
            return wrap("A function's callees stand once, with what they cost under all of its callers:",
                        report.style.width) +
                   call_tree(report);
        case CostShape::flat: break;
    }
    const std::string remedy = report.profile.job.tool == "perf" ? "--call-graph=dwarf" : "--tool=perf";
    return wrap("This profile holds no call stacks, so it has no tree. Record it with " + remedy + '.',
                report.style.width);
}

std::vector<std::string> cost_sections(const Report& report) {
    const View& view = report.summary.view;
    const std::string overview = activity_overview(report);
    if (view.tree) return {overview, tree_section(report), naming_notes(report)};
    const auto titled = [&](std::string_view what, const std::string& table) {
        return table.empty() ? table : code_caption(report, what) + table;
    };
    switch (view.by) {
        case Grouping::line:
            return {overview, titled("Hottest lines", line_table(report)), naming_notes(report)};
        case Grouping::module: return {module_table(report)};
        case Grouping::rank: return {overview, rank_table(report)};
        case Grouping::thread: return {thread_table(report)};
        case Grouping::function: break;
    }
    return {overview, mpi_call_table(report), titled("Hottest functions", function_table(report)),
            naming_notes(report)};
}

}  // namespace

std::string text_report(const Report& report) {
    std::vector<std::string> sections = tool_sections(report);
    const std::optional<Counts>& counts = report.tool_results.counts;
    sections.insert(sections.begin(),
                    {headline(report), crash_section(report), counts ? count_section(report, *counts) : ""});
    if (report.summary.cost.total != 0) {
        std::ranges::move(cost_sections(report), std::back_inserter(sections));
    } else if (report.summary.view.by == Grouping::rank) {
        sections.push_back(rank_table(report));
    } else if (report.summary.wall) {
        sections.push_back(activity_overview(report));
    } else if (report.profile.job.tool == "none") {
        sections.push_back(wrap("No profiler ran, so there are no costs; mpiprof libs shows what was loaded.",
                                report.style.width));
    }
    std::string& warnings = sections.emplace_back();
    for (const Problem& warning : report.warnings) warnings += format_warning(warning, report.style);
    std::erase(sections, "");
    return join(sections, "\n");
}

}  // namespace mpiprof

#include "resolver/report/page_data.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "resolver/analysis/libraries/listing.hpp"
#include "resolver/parallel/parallel_for.hpp"
#include "resolver/report/activity_text.hpp"
#include "resolver/report/crash_text.hpp"
#include "resolver/report/loop_report.hpp"
#include "resolver/report/module_table.hpp"
#include "resolver/report/page_counts.hpp"
#include "resolver/report/page_views.hpp"
#include "resolver/report/tool_text.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t heat_map_functions = 16;
constexpr std::size_t ranks_in_detail = 16;
constexpr PageLimits job_limits{.functions = 1000, .lines = 3000, .tree_rows = 5000, .mpi_sites = 100};
constexpr PageLimits rank_limits{.functions = 300, .lines = 500, .tree_rows = 1500, .mpi_sites = 30};

/// Places in Summary::ranks, evenly spread from the rank that computes most to the one that computes least.
std::vector<std::size_t> detailed_ranks(const Summary& summary) {
    std::vector<std::size_t> measured;
    for (std::size_t i = 0; i < summary.ranks.size(); ++i) {
        if (summary.ranks[i].cost) measured.push_back(i);
    }
    if (measured.size() <= ranks_in_detail) return measured;
    std::ranges::stable_sort(measured, std::greater{},
                             [&](std::size_t i) { return summary.split_of(summary.ranks[i]).compute(); });
    std::vector<std::size_t> chosen;
    for (std::size_t i = 0; i < ranks_in_detail; ++i)
        chosen.push_back(measured[i * (measured.size() - 1) / (ranks_in_detail - 1)]);
    return chosen;
}

Json page_ranks(const Report& report, const std::vector<std::size_t>& detailed, PageViews& views) {
    Json ranks = Json::array();
    for (const RankCost& row : report.summary.ranks) {
        const Rank& rank = report.profile.ranks[row.rank];
        ranks.push_back({{"number", rank.number},
                         {"host", printable(rank.host)},
                         {"data", name_of(rank.data)},
                         {"spawnedBy", or_null(rank.spawned_by)},
                         {"cost", split_json(row.cost)},
                         {"wall", split_json(row.wall)}});
    }
    std::vector<Summary> summaries(detailed.size());
    parallel_for(detailed.size(), report.jobs, [&](std::size_t i) {
        View view = report.summary.view;
        view.ranks = RankSelection::parse(
            std::to_string(report.profile.ranks[report.summary.ranks[detailed[i]].rank].number));
        view.followed_functions = 0;
        summaries[i] = summarize(report.resolved, view);
    });
    for (std::size_t i = 0; i < detailed.size(); ++i)
        ranks[detailed[i]]["view"] = views.view(summaries[i], rank_limits);
    return ranks;
}

Json heat_rows(const Summary& summary, PageViews& views) {
    Json rows = Json::array();
    for (const FunctionCost& cost : summary.functions) {
        if (cost.self_by_rank.empty() || cost.self < summary.cost.compute() / 200) break;
        Json self = Json::array();
        for (const std::optional<Cost>& of_rank : cost.self_by_rank) self.push_back(or_null(of_rank));
        rows.push_back({{"function", views.index_of(cost.function)}, {"self", std::move(self)}});
    }
    return rows;
}

Json page_loops(const Report& report, PageViews& views) {
    Json rows = Json::array();
    for (const Loop& loop : report.loops) {
        rows.push_back({{"function", views.index_of(loop.function)},
                        {"cost", loop.cost},
                        {"place", printable(loop_place(loop))},
                        {"figures", loop_figures(loop)},
                        {"advice", loop_advice(loop)}});
    }
    return rows;
}

Json page_libraries(const Report& report) {
    Json rows = Json::array();
    if (report.libraries == nullptr) return rows;
    const LibraryCensus& census = *report.libraries;
    const std::vector<LibraryRow> listed =
        list_libraries(census, {.jobs = report.jobs}, FileFinder{report.search}).rows;
    for (const LibraryRow& row : listed) {
        const LoadedObject& object = *row.object;
        const bool differs = std::ranges::any_of(listed, [&](const LibraryRow& other) {
            return other.soname == row.soname && other.object->module.build_id != object.module.build_id;
        });
        const Json shown{{"soname", printable(row.soname)},
                         {"path", printable(object.module.path)},
                         {"buildId", printable(object.module.build_id)},
                         {"foundBy", printable(describe_rule(object.found_by))},
                         {"debug", row.debug},
                         {"ranks", format_ranks(object.ranks)},
                         {"hosts", printable(format_hosts(hosts_of(census, object.ranks)))},
                         {"differs", differs}};
        rows.insert(
            differs ? std::ranges::find_if(rows, [](const Json& other) { return other["differs"] == false; })
                    : rows.end(),
            shown);
    }
    return rows;
}

std::string printable_lines(std::string_view text) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
    return join(lines, "\n");
}

Problem hottest_finding(const Report& report, const FunctionCost& hottest) {
    const Function& function = report.symbols.functions[hottest.function];
    const std::string source = short_source(report.symbols, function.file, function.line);
    return {.what = fmt::format("The hottest function is {}, with {} of the cost.",
                                shorten_name(marked_name(report.symbols, hottest.function), 100),
                                format_share(report, hottest.self)),
            .cause = "It is in " + short_module(report.profile, function.module) +
                     (source.empty() ? "." : ", at " + source + '.')};
}

Json page_findings(const Report& report) {
    Json findings = Json::array();
    const auto add = [&](const Problem& finding, bool is_warning) {
        findings.push_back({{"what", printable_lines(finding.what)},
                            {"cause", printable_lines(finding.cause)},
                            {"remedy", printable_lines(finding.remedy)},
                            {"warning", is_warning}});
    };
    const Summary& summary = report.summary;
    if (summary.imbalance) {
        add({.what = "R" + describe_imbalance(report, *summary.imbalance).substr(1) + '.',
             .cause = "Give it less of the work. The heat map shows in which functions it differs."},
            true);
    }
    if (const std::string spawned = describe_spawned_ranks(report); !spawned.empty())
        add({.what = "Spawned: " + spawned + '.'}, false);
    if (const std::string untimed = describe_untimed_calls(report); !untimed.empty())
        add({.what = "The wall time " + untimed + '.'}, true);
    if (!summary.functions.empty() && summary.functions.front().self > 0)
        add(hottest_finding(report, summary.functions.front()), false);
    for (const Problem& warning : report.warnings) add(warning, true);
    for (const Problem& note : naming_findings(report)) add(note, false);
    return findings;
}

std::string what_was_pruned(const Report& report, const std::vector<std::size_t>& detailed) {
    const Summary& summary = report.summary;
    std::vector<std::string> cuts;
    const auto note = [&](std::size_t had, std::size_t kept, std::string_view noun) {
        if (had > kept)
            cuts.push_back(fmt::format("the dearest {} of {}", format_count(static_cast<std::int64_t>(kept)),
                                       count_of(had, noun)));
    };
    note(summary.functions.size(), job_limits.functions, "function");
    note(summary.lines.size(), job_limits.lines, "line");
    note(summary.tree.size(), job_limits.tree_rows,
         report.profile.shape == CostShape::arcs ? "call" : "frame");
    std::string text = cuts.empty() ? "" : "To stay small, this page keeps " + join(cuts, ", ") + ". ";
    if (summary.ranks.size() < 2) return text;
    text += fmt::format("A single rank shows at most {} functions, {} lines and {} frames or calls.",
                        rank_limits.functions, rank_limits.lines, rank_limits.tree_rows);
    if (detailed.size() < ranks_in_detail || summary.ranks.size() == detailed.size()) return text;
    std::vector<RankNumber> numbers;
    for (const std::size_t i : detailed)
        numbers.push_back(report.profile.ranks[summary.ranks[i].rank].number);
    return text + " Only ranks " + format_ranks(numbers) +
           " have them, chosen from the slowest to the fastest; the rest were pruned to their times and their cells of the heat map.";
}

}  // namespace

void ask_for_page(View& view) {
    view.by = Grouping::line;
    view.tree = true;
    view.followed_functions = heat_map_functions;
}

std::string page_data(const Report& report) {
    const Summary& summary = report.summary;
    const Metric metric = summary.metric ? report.profile.metrics[summary.metric] : Metric{};
    const CostShape shape = report.profile.shape;
    const std::vector<std::size_t> detailed = detailed_ranks(summary);
    const std::vector<std::string>& command = report.profile.job.command;
    PageViews views{report};
    Json data{{"command", command.empty() ? "Profile" : elide(printable(shell_line(command)), 400)},
              {"facts", printable(describe_job(report))},
              {"metric", printable(metric.name)},
              {"unit", metric.unit},
              {"sampled", metric.sampled},
              {"shape", shape == CostShape::stacks ? "stacks"
                        : shape == CostShape::arcs ? "arcs"
                                                   : "flat"},
              {"findings", page_findings(report)},
              {"crashes", crash_section(report)},
              {"counts", page_counts(report)},
              {"toolText", join(tool_sections(report), "")},
              {"loops", page_loops(report, views)},
              {"libraries", page_libraries(report)},
              {"pruned", what_was_pruned(report, detailed)},
              {"all", views.view(summary, job_limits)},
              {"ranks", page_ranks(report, detailed, views)},
              {"heat", heat_rows(summary, views)}};
    data["functions"] = views.functions();
    data["files"] = views.files();
    return data.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace mpiprof

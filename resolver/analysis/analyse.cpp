// Puts a report together: what ran, and then each section.
#include <algorithm>

#include "resolver/analysis/costs/annotation.hpp"
#include "resolver/analysis/hangs/hangs.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/analysis/time/main_thread.hpp"
#include "resolver/analysis/timeline/over_time.hpp"
#include "resolver/analysis/timeline/window.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_ranks_in_detail = 16;

std::string describe_ranks(const Analysis& analysis) {
    const Profile& profile = analysis.profile;
    std::vector<std::string> hosts;
    std::size_t measured = 0;
    for (const RankCost& row : analysis.summary.ranks) {
        hosts.push_back(profile.ranks[row.rank].host);
        measured += row.cost ? 1 : 0;
    }
    const std::size_t all = profile.ranks.size();
    const auto is_spawned = [](const Rank& rank) { return rank.spawned_by.has_value(); };
    const auto spawned = static_cast<std::size_t>(std::ranges::count_if(profile.ranks, is_spawned));
    const std::string ranks =
        count_of(all - spawned, "rank") + (spawned == 0 ? "" : " and " + count_of(spawned, "spawned rank"));
    const std::string some = measured == all || measured == 0 ? "" : std::to_string(measured) + " of ";
    const std::string places = elide(format_hosts(hosts), 40);
    return some + ranks + (places.empty() ? "" : " on " + places);
}

std::string describe_metric(const Analysis& analysis) {
    const Metric& metric = analysis.metric;
    const auto [total, samples] = analysis.summary.metrics[analysis.summary.metric];
    if (metric.unit == "samples") return count_of(samples, "sample");
    const std::string amount =
        format_value(total, analysis.cost_unit == Unit::amount ? Unit::count : analysis.cost_unit);
    const std::string name =
        metric.unit == "instructions" ? "instructions (" + metric.name + ")" : metric.name;
    return amount + (name == "ns" && metric.unit == name ? "" : ' ' + name) +
           (metric.sampled ? " in " + count_of(samples, "sample") : "");
}

/// "4 ranks on node[1-2], under perf: 8.12 s cpu-clock in 1,616 samples"
std::string describe_job(const Analysis& analysis) {
    const std::string& tool = analysis.profile.job.tool;
    const bool has_tool = !tool.empty() && tool_info(tool).output != ToolOutput::nothing;
    return describe_ranks(analysis) + (has_tool ? ", under " + tool : "") +
           (analysis.summary.metric ? ": " + describe_metric(analysis) : "");
}

std::string offer_other_metrics(const Analysis& analysis) {
    std::vector<std::string> others;
    for (const MetricId id : analysis.profile.metrics.ids()) {
        if (id != analysis.summary.metric) others.push_back(analysis.profile.metrics[id].name);
    }
    if (analysis.summary.is_watched && !has_wall_time_metric(analysis.profile))
        others.emplace_back(wall_time_metric);
    return others.empty() ? "" : " (--metric also takes " + join(others, ", ") + ")";
}

/// Of many ranks, some that are evenly spread from the one that computes most to the one that computes least.
std::vector<RankId> representative_ranks(const Summary& summary) {
    std::vector<RankCost> ranks = summary.ranks;
    if (ranks.size() > most_ranks_in_detail) {
        if (summary.metric) std::erase_if(ranks, [](const RankCost& rank) { return !rank.cost; });
        std::ranges::stable_sort(ranks, std::greater{},
                                 [&](const RankCost& rank) { return summary.compute_of(rank); });
    }
    const std::size_t count = std::min(ranks.size(), most_ranks_in_detail);
    std::vector<RankId> chosen;
    for (std::size_t i = 0; i < count; ++i)
        chosen.push_back(ranks[i == 0 ? 0 : i * (ranks.size() - 1) / (count - 1)].rank);
    std::ranges::sort(chosen);
    return chosen;
}

/// Only a run whose wall time is divided could have had every kind of finding.
std::string describe_health(const Analysis& analysis) {
    const Summary& summary = analysis.summary;
    if (!summary.wall || !summary.is_watched || analysis.job->is_cut ||
        !analysis.view.shows(Grouping::function))
        return "";
    const bool is_whole = std::ranges::all_of(summary.ranks, [&](const RankCost& row) {
        return analysis.profile.ranks[row.rank].data == RankData::complete;
    });
    const bool is_measured = summary.wall->unmeasured * 10 < summary.wall->total();
    return is_whole && is_measured ? "Nothing stands out."
                                   : "Nothing stands out in the part that was measured.";
}

std::vector<Section> make_sections(std::span<SectionMaker* const> makers, const Analysis& analysis) {
    std::vector<Section> sections;
    for (SectionMaker* const make : makers) sections.push_back(make(analysis));
    return sections;
}

void offer_run_over_time(Report& report, const std::shared_ptr<const Analysis>& analysis) {
    const bool is_sliced = has_sliced_metric(*analysis);
    if (is_sliced || (analysis->job->axis && analysis->summary.is_watched))
        report.timeline = [analysis] { return make_timeline(*analysis); };
    if (is_sliced) {
        report.sliced_sections = [analysis] { return sliced_sections(*analysis); };
        report.trace_ranks = [analysis](const auto& visit) { trace_ranks(*analysis, visit); };
    } else if (analysis->view.traces) {
        throw no_times_error(analysis->profile, "--format=trace");
    }
}

}  // namespace

Section job_section(const Analysis& analysis) {
    const Profile& profile = analysis.profile;
    std::vector<MetricId> ids;
    for (const MetricId id : profile.metrics.ids()) ids.push_back(id);
    TableOf<MetricId> metrics{"metrics", ids};
    metrics.widget = Widget::hidden;
    metrics.add({"name"}, [&](MetricId id) { return profile.metrics[id].name; });
    metrics.add({"unit"}, [&](MetricId id) { return profile.metrics[id].unit; });
    metrics.add({"total", "", Unit::count}, [&](MetricId id) { return analysis.summary.metrics[id].total; });
    metrics.add({"samples", "", Unit::count}, [&](MetricId id) {
        return profile.metrics[id].sampled ? Json(analysis.summary.metrics[id].samples) : Json();
    });

    Section section{.key = "job", .blocks = {metrics}, .warnings = profile.warnings};
    section.fields = {{"command", profile.job.command},
                      {"tool", or_null(profile.job.tool)},
                      {"metric", or_null(analysis.metric.name)}};
    std::ranges::copy(analysis.symbols.warnings, std::back_inserter(section.warnings));
    return section;
}

Report empty_report(const std::shared_ptr<const Analysis>& analysis) {
    return {.subtitle = describe_job(*analysis),
            .window = describe_window(*analysis->job),
            .profile = {analysis, &analysis->profile},
            .symbols = &analysis->symbols,
            .view = analysis->view,
            .jobs = analysis->job->jobs,
            .ranks = choose_ranks(analysis->profile, analysis->view.ranks)};
}

Report analyse(std::shared_ptr<const NamedMeasurements> job, const View& view) {
    const std::shared_ptr<const Analysis> analysis{new Analysis{job, view}};
    Report report = empty_report(analysis);
    report.title = shell_line(analysis->profile.job.command);
    report.subtitle += offer_other_metrics(*analysis);
    report.sections =
        job->is_cut ? make_sections(window_sections, *analysis) : make_sections(summary_sections, *analysis);
    drop_misleading_findings(report, *analysis);
    report.without_findings = describe_health(*analysis);
    report.further_sections = [analysis] { return make_sections(further_sections, *analysis); };
    offer_run_over_time(report, analysis);
    report.has_wall_time =
        has_wall_time_metric(analysis->profile) && analysis->metric.name != wall_time_metric;
    report.ranks_in_detail = representative_ranks(analysis->summary);
    report.read_source = [job](FunctionId function, const std::string& path) {
        const Module& module = job->measured.profile.modules[job->symbols.functions[function].module];
        return read_source(path, module, job->modules->search());
    };
    report.with_view = [job = std::move(job)](const View& other) { return analyse(job, other); };
    return report;
}

}  // namespace mpiprof

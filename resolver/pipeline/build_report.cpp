#include "resolver/pipeline/build_report.hpp"

#include <algorithm>

#include "resolver/analysis/counts/count_difference.hpp"
#include "resolver/analysis/counts/counts.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/analysis/time/main_thread.hpp"
#include "resolver/analysis/timeline/window.hpp"
#include "resolver/import/loads/libraries.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/out_of_memory.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

bool has_only_counts(const Profile& profile) {
    return tool_info(profile.job.tool).output == ToolOutput::counts;
}

LoadedModules loaded_by(const std::string& input, const RankSelection& selection) {
    const std::vector<LoadedLibraries> all_loads = read_libraries_of_each(input);
    // The ranks of several runs are numbered on from each other, which their records do not know.
    const auto is_chosen = [&](RankNumber rank) { return all_loads.size() > 1 || selection.contains(rank); };
    LoadedModules loaded;
    for (const LoadedLibraries& loads : all_loads) {
        for (const LoadedObject& object : loads.objects) {
            if (std::ranges::any_of(object.ranks, is_chosen)) loaded.modules.push_back(object.module);
        }
        if (!loads.damage.empty() || loads.objects.empty()) loaded.complete = false;
    }
    return loaded;
}

/// The page can switch to it, unless the job is so large that this would take long.
bool needs_wall_time(const Profile& profile, const View& view) {
    constexpr std::size_t most_explored_ranks = 8192;
    // Among counts, that is the name of an event.
    if (view.metric == wall_time_metric) return !has_only_counts(profile);
    const bool is_wanted =
        (view.traces && !view.metric) || (view.explore && profile.ranks.size() <= most_explored_ranks);
    return is_wanted && !profile.metrics.empty() && has_watched_ranks(profile);
}

std::string name_inputs(const LoadRequest& request) {
    const std::vector<std::string>& inputs = request.inputs;
    if (inputs.empty()) return "";
    return inputs.front() + (inputs.size() == 1 ? "" : " and " + count_of(inputs.size() - 1, "other input"));
}

std::shared_ptr<const NamedMeasurements> read_and_name(const LoadRequest& request, Progress& progress,
                                                       const View& view) {
    auto modules = std::make_unique<ModuleStore>(request.search, progress);
    Measurements measured = import_inputs(request.inputs, *modules, request.jobs, *request.shared_reading);
    Symbols symbols = symbolize(measured, *modules, request.jobs);
    rename_mpi_aliases(measured.profile, symbols);
    progress.update("adding up the ranks", 0, 0);
    const auto job = std::make_shared<NamedMeasurements>(
        NamedMeasurements{std::move(modules), std::move(measured), std::move(symbols), request.jobs});
    if (needs_wall_time(job->measured.profile, view)) {
        const bool is_sliced =
            job->axis && (view.window || view.traces || view.explore || view.by == Grouping::time);
        add_wall_time_metric(job->measured.profile, job->symbols, is_sliced ? &*job->axis : nullptr);
    }
    if (view.window) cut_to_window(*job, *view.window);
    return job;
}

}  // namespace

std::shared_ptr<const NamedMeasurements> load_measurements(const LoadRequest& request, Progress& progress,
                                                           const View& view) {
    return needing_memory_for(name_inputs(request), [&] { return read_and_name(request, progress, view); });
}

Report build_report(const ReportRequest& request, Progress& progress) {
    return needing_memory_for(name_inputs(request.load), [&] {
        View view = request.view;
        const auto job = read_and_name(request.load, progress, view);
        // Unlike the CPU time, the wall time leaves no gaps in a track.
        if (view.traces && !view.metric && has_wall_time_metric(job->measured.profile))
            view.metric = wall_time_metric;
        return analyse(job, view);
    });
}

Report module_report(ResolvedProfile resolved, bool verbose) {
    const auto job = std::make_shared<NamedMeasurements>(
        NamedMeasurements{.measured = {std::move(resolved.profile)}, .symbols = std::move(resolved.symbols)});
    const std::shared_ptr<const Analysis> analysis{
        new Analysis{job, {.by = Grouping::module, .verbose = verbose}}};
    Report report = empty_report(analysis);
    report.subtitle.clear();
    report.sections = {module_section(*analysis)};
    return report;
}

Comparison compare_inputs(const LoadRequest& before, const LoadRequest& after, const View& view,
                          Progress& progress) {
    const std::array jobs{load_measurements(before, progress, view),
                          load_measurements(after, progress, view)};
    if (has_only_counts(jobs[0]->measured.profile) && has_only_counts(jobs[1]->measured.profile)) {
        std::vector<Problem> warnings;
        const auto counts_of = [&](const auto& job) {
            return count_events(job->measured, view.ranks, warnings).value_or(Counts{});
        };
        const Counts first = counts_of(jobs[0]);
        Difference difference = compare_counts(first, counts_of(jobs[1]), view.metric);
        difference.warnings.insert(difference.warnings.end(), warnings.begin(), warnings.end());
        return {std::move(difference)};
    }
    Comparison comparison{compare(
        {jobs[0]->measured.profile, jobs[0]->symbols, loaded_by(before.inputs.front(), view.ranks)},
        {jobs[1]->measured.profile, jobs[1]->symbols, loaded_by(after.inputs.front(), view.ranks)}, view)};
    if (view.window) comparison.windows = compared_windows(*jobs[0], *jobs[1]);
    return comparison;
}

}  // namespace mpiprof

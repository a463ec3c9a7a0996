#include "resolver/pipeline/build_report.hpp"

#include <algorithm>

#include "resolver/analysis/counts/count_difference.hpp"
#include "resolver/analysis/counts/counts.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/analysis/time/wall_metric.hpp"
#include "resolver/import/loads/libraries.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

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

}  // namespace

std::shared_ptr<const NamedMeasurements> load_measurements(const LoadRequest& request, Progress& progress,
                                                           const View& view) {
    auto modules = std::make_unique<ModuleStore>(request.search, progress);
    Measurements measured = import_inputs(request.inputs, *modules, request.jobs, *request.shared_reading);
    Symbols symbols = symbolize(measured, *modules, request.jobs);
    rename_mpi_aliases(measured.profile, symbols);
    if (view.metric == wall_time_metric) add_wall_time_metric(measured.profile, symbols);
    progress.update("adding up the ranks", 0, 0);
    return std::make_shared<NamedMeasurements>(
        NamedMeasurements{std::move(modules), std::move(measured), std::move(symbols), request.jobs});
}

Report build_report(const ReportRequest& request, Progress& progress) {
    return analyse(load_measurements(request.load, progress, request.view), request.view);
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

Difference compare_inputs(const LoadRequest& before, const LoadRequest& after, const View& view,
                          Progress& progress) {
    const std::array jobs{load_measurements(before, progress, view),
                          load_measurements(after, progress, view)};
    const auto only_counts = [](const auto& job) {
        return tool_info(job->measured.profile.job.tool).output == ToolOutput::counts;
    };
    if (std::ranges::all_of(jobs, only_counts)) {
        std::vector<Problem> warnings;
        const auto counts_of = [&](const auto& job) {
            return count_events(job->measured, view.ranks, warnings).value_or(Counts{});
        };
        const Counts first = counts_of(jobs[0]);
        Difference difference = compare_counts(first, counts_of(jobs[1]), view.metric);
        difference.warnings.insert(difference.warnings.end(), warnings.begin(), warnings.end());
        return difference;
    }
    return compare(
        {jobs[0]->measured.profile, jobs[0]->symbols, loaded_by(before.inputs.front(), view.ranks)},
        {jobs[1]->measured.profile, jobs[1]->symbols, loaded_by(after.inputs.front(), view.ranks)}, view);
}

}  // namespace mpiprof

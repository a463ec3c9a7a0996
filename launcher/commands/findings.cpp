#include "launcher/commands/findings.hpp"

#include <utility>

#include "launcher/cli/terminal.hpp"
#include "resolver/analysis/costs/roles.hpp"
#include "resolver/analysis/libraries/library_warnings.hpp"
#include "resolver/analysis/logs/read_logs.hpp"
#include "resolver/analysis/loops/hot_loops.hpp"
#include "resolver/pipeline/rank_reading.hpp"

namespace mpiprof {

std::vector<Problem> Findings::add_loops(std::size_t most, const std::optional<std::string>& cpu) {
    TerminalProgress progress;
    progress.update("looking at the hot loops", 0, 0);
    HotLoops found = analyse_loops(resolved, summary, {request.search, most, cpu});
    loops = std::move(found.loops);
    return found.warnings;
}

ResolvedProfile load_named(const LoadRequest& request) {
    TerminalProgress progress;
    ResolvedProfile resolved = load_profile(request, progress);
    rename_mpi_aliases(resolved);
    return resolved;
}

Findings examine(const LoadRequest& request, const View& view) {
    Findings findings{.resolved = load_named(request), .request = request};
    const auto& [profile, symbols] = findings.resolved;

    TerminalProgress progress;
    progress.update("adding up the ranks", 0, 0);
    findings.summary = summarize(findings.resolved, view);
    findings.tool_results = read_logs(profile, view.ranks);

    const std::string& run = profile.job.run_directory;
    if (!run.empty()) {
        progress.update("comparing the ranks' libraries", 0, 0);
        findings.libraries = request.reading().census(run, request.jobs);
        findings.warnings = library_warnings(run, *findings.libraries);
    }
    for (const auto* source :
         {&profile.warnings, &symbols.warnings, &std::as_const(findings).tool_results.warnings}) {
        findings.warnings.insert(findings.warnings.end(), source->begin(), source->end());
    }
    return findings;
}

}  // namespace mpiprof

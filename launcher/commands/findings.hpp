// The way from inputs to a report, shared by `report` and the summary that ends a run.
#pragma once

#include "resolver/import/loads/census.hpp"
#include "resolver/pipeline/load_profile.hpp"
#include "resolver/report/report.hpp"

namespace mpiprof {

struct Findings {
    ResolvedProfile resolved;
    Summary summary;
    ToolResults tool_results;
    std::vector<Problem> warnings;
    LoadRequest request;
    std::vector<Loop> loops;
    std::optional<LibraryCensus> libraries;

    /// Finds the `most` hottest loops, and returns what hindered that.
    std::vector<Problem> add_loops(std::size_t most = 5,
                                   const std::optional<std::string>& cpu = std::nullopt);

    Report report(std::optional<std::size_t> top, bool verbose, const TextStyle& style) const {
        return {resolved,
                summary,
                tool_results,
                warnings,
                top,
                verbose,
                style,
                request.search,
                request.jobs,
                loops,
                libraries ? &*libraries : nullptr};
    }
};

/// The profile with its functions named as reports name them. Both show progress on standard error.
ResolvedProfile load_named(const LoadRequest& request);

Findings examine(const LoadRequest& request, const View& view);

}  // namespace mpiprof

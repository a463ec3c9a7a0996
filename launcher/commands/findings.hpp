// The way from inputs to a report, shared by `report` and the summary that ends a run.
#pragma once

#include "resolver/pipeline/load_profile.hpp"
#include "resolver/report/report.hpp"

namespace mpiprof {

struct Findings {
    ResolvedProfile resolved;
    Summary summary;
    std::vector<Problem> warnings;

    Report report(std::optional<std::size_t> top, bool verbose, const TextStyle& style) const {
        return {resolved.profile, resolved.symbols, summary, warnings, top, verbose, style};
    }
};

/// Shows progress on standard error.
Findings examine(const LoadRequest& request, const View& view);

}  // namespace mpiprof

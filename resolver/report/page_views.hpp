// Turns summaries into the page's views, and collects the functions and source lines that they name.
#pragma once

#include <map>
#include <set>

#include "resolver/analysis/costs/roles.hpp"
#include "resolver/report/json.hpp"
#include "resolver/report/report.hpp"

namespace mpiprof {

/// How much of a summary one view keeps: always the dearest.
struct PageLimits {
    std::size_t functions;
    std::size_t lines;
    std::size_t tree_rows;
    std::size_t mpi_sites;
};

class PageViews {
public:
    explicit PageViews(const Report& report) : report_{report}, roles_{find_roles(report.resolved)} {}

    Json view(const Summary& summary, const PageLimits& limits);

    /// Its place in functions().
    std::size_t index_of(FunctionId function);

    const Json& functions() const { return functions_; }
    Json files() const;

private:
    struct QuotedFile {
        std::size_t index = 0;
        ModuleId module;
        std::set<std::uint32_t> lines;
    };

    Json function_rows(const Summary& summary, std::size_t limit);
    Json line_rows(const Summary& summary, std::size_t limit);
    Json tree_rows(const Summary& summary, std::size_t limit);
    Json call_rows(const Summary& summary, std::size_t limit);
    Json mpi_site_rows(const Summary& summary, std::size_t limit);

    const Report& report_;
    Roles roles_;
    Json functions_ = Json::array();
    std::map<FunctionId, std::size_t> indexes_;
    std::map<SourceFileId, QuotedFile> files_;
};

Json split_json(const std::optional<Split>& split);

}  // namespace mpiprof

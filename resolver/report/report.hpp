// A summary with the tables that its ids point into, and the formats that it can be written in.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "resolver/analysis/costs/summary.hpp"
#include "resolver/analysis/loops/loops.hpp"
#include "resolver/debuginfo/symbol_search.hpp"
#include "resolver/model/tool_results.hpp"
#include "resolver/report/layout.hpp"

namespace mpiprof {

struct LibraryCensus;

struct Report {
    const ResolvedProfile& resolved;
    const Summary& summary;
    const ToolResults& tool_results;
    std::vector<Problem> warnings;
    std::optional<std::size_t> top;  ///< rows for each list; 0 is all, and unset the format's own default
    bool verbose = false;
    TextStyle style;
    SymbolSearch search;  ///< for finding source files
    unsigned jobs = 0;
    std::span<const Loop> loops;               ///< where the format shows them
    const LibraryCensus* libraries = nullptr;  ///< of a run directory

    const Profile& profile = resolved.profile;
    const Symbols& symbols = resolved.symbols;
};

struct ReportFormat {
    std::string_view name;
    std::string (*write)(const Report& report);
    bool for_the_eye = false;              ///< it folds MPI's insides, where data formats keep every function
    void (*adjust)(View& view) = nullptr;  ///< asks for what the format always needs
};

/// The first is the default.
std::span<const ReportFormat> report_formats();

std::string text_report(const Report& report);
std::string json_report(const Report& report);
std::string csv_report(const Report& report);
std::string html_report(const Report& report);
std::string pprof_report(const Report& report);
std::string folded_report(const Report& report);
std::string callgrind_report(const Report& report);

/// A limit of 0 takes all.
template <class Row>
std::span<const Row> first_rows(const std::vector<Row>& rows, std::size_t limit) {
    return std::span{rows}.first(limit == 0 || limit > rows.size() ? rows.size() : limit);
}

/// The first rows of a list, as far as --top allows.
template <class Row>
std::span<const Row> top_rows(const Report& report, const std::vector<Row>& rows,
                              std::size_t by_default = 0) {
    return first_rows(rows, report.top.value_or(by_default));
}

}  // namespace mpiprof

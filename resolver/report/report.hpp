// A summary with the tables that its ids point into, and the formats that it can be written in.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "resolver/analysis/summary.hpp"
#include "resolver/text/layout.hpp"

namespace mpiprof {

struct Report {
    const Profile& profile;
    const Symbols& symbols;
    const Summary& summary;
    std::vector<Problem> warnings;
    std::optional<std::size_t> top;  ///< rows for each list; 0 is all, and unset the format's own default
    bool verbose = false;
    TextStyle style;
};

struct ReportFormat {
    std::string_view name;
    std::string (*write)(const Report& report);
    bool for_the_eye = false;  ///< it folds MPI's insides, where data formats keep every function
};

/// The first is the default.
std::span<const ReportFormat> report_formats();

std::string text_report(const Report& report);
std::string json_report(const Report& report);
std::string csv_report(const Report& report);

/// The first rows of a list, as far as --top allows.
template <class Row>
std::span<const Row> top_rows(const Report& report, const std::vector<Row>& rows,
                              std::size_t by_default = 0) {
    const std::size_t limit = report.top.value_or(by_default);
    return std::span{rows}.first(limit == 0 || limit > rows.size() ? rows.size() : limit);
}

}  // namespace mpiprof

#include "resolver/report/report.hpp"

#include <array>

#include "resolver/report/page_data.hpp"

namespace mpiprof {

std::span<const ReportFormat> report_formats() {
    static constexpr std::array formats{
        ReportFormat{"text", text_report, true},
        ReportFormat{"json", json_report},
        ReportFormat{"csv", csv_report},
        ReportFormat{"html", html_report, true, ask_for_page},
        ReportFormat{"folded", folded_report, false, [](View& view) { view.tree = true; }},
        ReportFormat{"pprof", pprof_report},
        ReportFormat{"callgrind", callgrind_report},
    };
    return formats;
}

}  // namespace mpiprof

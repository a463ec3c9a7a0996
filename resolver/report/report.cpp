#include "resolver/report/report.hpp"

#include <array>

namespace mpiprof {

std::span<const ReportFormat> report_formats() {
    static constexpr std::array formats{
        ReportFormat{"text", text_report, true},
        ReportFormat{"json", json_report},
        ReportFormat{"csv", csv_report},
    };
    return formats;
}

}  // namespace mpiprof

// The chosen ranks as a profile.proto, for google/pprof.
#include "resolver/report/pprof_profile.hpp"
#include "resolver/report/report.hpp"

namespace mpiprof {

std::string pprof_report(const Report& report) {
    return pprof_profile(report.profile, report.symbols,
                         choose_ranks(report.profile, report.summary.view.ranks));
}

}  // namespace mpiprof

// Checks the forced libraries on every host before the job, so that no rank begins work that another must
// stop.
#pragma once

#include <optional>

#include "launcher/hosts/errand.hpp"
#include "wrappers/rundir/loader_plan.hpp"

namespace mpiprof {

/// The exit status where the job must not start; the reasons are then printed. Where the launcher itself
/// fails, the job goes ahead: it shows the launcher's own message, and each rank checks its files again.
std::optional<int> preflight(const Route& route, const LoaderPlan& plan);

}  // namespace mpiprof

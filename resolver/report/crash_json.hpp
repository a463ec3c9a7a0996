// The fields of the JSON report that tell how a job went wrong. docs/crashes.md lists them.
#pragma once

#include "resolver/report/json.hpp"
#include "resolver/report/report.hpp"

namespace mpiprof {

/// Sets `crashes`, `failures` and `killed_ranks`.
void add_crashes(Json& document, const Report& report);

}  // namespace mpiprof

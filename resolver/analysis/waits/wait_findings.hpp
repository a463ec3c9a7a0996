// The findings about late and idle ranks, and the words for waits that they share with the section.
#pragma once

#include <string>

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

/// Also sets the JSON's `imbalance`.
void add_wait_findings(Section& section, const Analysis& analysis);

/// "extra computing in chemistry::react on rank 2", "waiting for a core on ranks 0-3"
std::string describe_cause(const Symbols& symbols, const WaitCause& cause);

}  // namespace mpiprof

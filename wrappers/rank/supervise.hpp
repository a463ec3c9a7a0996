// The keeper's watch over a running program.
#pragma once

#include "wrappers/collector/collector_list.hpp"
#include "wrappers/rank/program.hpp"

namespace mpiprof {

/// Delivers relayed signals and mirrors stops until the program has ended. Where it was killed, nothing that
/// it started is left afterwards.
ProgramEnd supervise(const Program& program, CollectorList& collectors, const RelayLink& link);

std::int64_t epoch_ns();

}  // namespace mpiprof

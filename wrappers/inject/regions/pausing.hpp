// The program's side of pausing.
#pragma once

#include <cstdint>

namespace mpiprof {

/// Returns when the rank's tool has switched.
void set_paused(bool paused);

/// PauseBlock::switches; 0 where mpiprof-rank does not listen.
std::uint64_t pause_switches();

}  // namespace mpiprof

// What the program asks for through regions.h: pauses, for every tool that can pause, and counts of its
// regions under --tool=stat. Both arrive in an interposer of confstr. MPI_Pcontrol pauses too.
#pragma once

#include <cstdint>

namespace mpiprof {

void start_pausing();

/// Returns when the rank's tool has switched.
void set_paused(bool paused);

/// PauseBlock::switches; 0 where mpiprof-rank does not listen.
std::uint64_t pause_switches();

}  // namespace mpiprof

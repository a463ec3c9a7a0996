// What the program asks for through regions.h: pauses, for every tool that can pause, and counts of its
// regions under --tool=stat. Both arrive in an interposer of confstr. MPI_Pcontrol pauses too.
#pragma once

#include <cstdint>

#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {

void start_pausing();

/// Returns when the rank's tool has switched.
void set_paused(bool paused);

/// Null where mpiprof-rank does not listen.
[[gnu::visibility("hidden")]] extern constinit const PauseBlock* pause_block;

/// PauseBlock::switches, or 0. It is inline, since each MPI call asks.
inline std::uint64_t pause_switches() {
    return pause_block != nullptr ? pause_block->switches.load() : 0;
}

}  // namespace mpiprof

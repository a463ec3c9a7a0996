// An observer makes one call of the library's C binding, and learns from its arguments who sends what to
// whom.
//
// It must never change what the program's call does, so it keeps three rules. Before the call, it shows MPI
// only handles that it saw being made. After the call, and only if that succeeded, it asks about the
// arguments that counted on this rank; the others may be garbage. And it changes no argument, but that a
// status of its own may stand in for MPI_STATUS_IGNORE.
#pragma once

#include "wrappers/inject/mpi/calls.hpp"

namespace mpiprof {

void start_observers();

/// From MPI_Init to MPI_Finalize, for a library whose handles are known.
[[gnu::visibility("hidden")]] extern constinit bool is_observing;

inline Word run_unobserved(const Call& call) {
    const bool spawns =
        call.function == MpiFunction::Comm_spawn || call.function == MpiFunction::Comm_spawn_multiple;
    return spawns ? spawn_children(call) : call.run();
}

using Observer = Word(Call& call);

// lifetime.cpp
Observer observe_init, observe_finalize, observe_other, observe_local, observe_free;

// messages.cpp
Observer observe_send, observe_receive, observe_exchange, observe_probe, observe_matched_receive,
    observe_one_sided;

// requests.cpp
Observer observe_start, observe_completion;

// collectives.cpp
Observer observe_collective;

}  // namespace mpiprof

// Reads a run whose job may still be running, for the states of its ranks (wrappers/rundir/rank_state.hpp).
#pragma once

#include <functional>

#include "resolver/import/import.hpp"
#include "wrappers/rundir/rank_state.hpp"

namespace mpiprof {

/// Asks for new states, and waits until each rank that has started has answered or ended, or `gives_up`.
/// That is called before each further try, and should pause. Returns the request, as request_states does.
std::optional<std::int64_t> refresh_states(const Run& run, const std::function<bool()>& gives_up);

/// All but the costs, and without the run's cache.
Measurements import_states(Run run, unsigned jobs);

}  // namespace mpiprof

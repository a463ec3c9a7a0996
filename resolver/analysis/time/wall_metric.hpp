// Makes the metric wall-time: the whole wall time of each rank's main thread, as costs by stack.
//
// Each part of the wall time has its measured length, and is shared among the stacks that were seen in it.
// MPI calls get the time that was measured at their sites. What no stack stands for gets a frame with a name
// in brackets.
#pragma once

#include "resolver/model/symbols.hpp"

namespace mpiprof {

class TimeAxis;

inline constexpr const char* wall_time_metric = "wall-time";

/// It adds as many costs as the main threads have, so it is made only for a reader who asks for it.
/// With `axis`, it also adds the costs of each slice. Throws a usage Error where no rank's wall time was
/// watched.
void add_wall_time_metric(Profile& profile, Symbols& symbols, const TimeAxis* axis = nullptr);

bool has_wall_time_metric(const Profile& profile);

}  // namespace mpiprof

// Spends the effort of naming where the cost is. docs/stripped-code.md states the limits.
#pragma once

#include "resolver/symbols/effort.hpp"

namespace mpiprof {

/// Judges by the shares that code has of any metric on the chosen ranks. `profile` must outlive the policy.
EffortPolicy effort_by_cost(const Profile& profile, const RankSelection& ranks);

}  // namespace mpiprof

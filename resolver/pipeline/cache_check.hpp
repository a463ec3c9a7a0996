// Makes sure that what a cache held keeps the model's promises, on which the analysis relies unchecked.
#pragma once

#include "resolver/model/symbols.hpp"

namespace mpiprof {

/// Both throw MalformedInput.
void check_tables(const ResolvedProfile& resolved);
void check_costs(const Profile& profile, const RankCosts& costs);

}  // namespace mpiprof

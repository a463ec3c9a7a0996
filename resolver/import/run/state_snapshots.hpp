// A rank's state (wrappers/rundir/rank_state.hpp) as snapshots, in which its places have become locations.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "resolver/model/rank.hpp"
#include "wrappers/rundir/rank_state.hpp"

namespace mpiprof {

/// It points into its rank.
struct LocatedState : RankState {
    std::vector<std::span<const LocationId>> stacks;  ///< one for each thread, innermost first
    std::span<const LocationId> origins;              ///< one for each communicator whose maker is known
};

void add_state(Rank& rank, RankState state, const std::function<LocationId(CodePlace)>& locate);

/// Nothing for a rank that ended by itself, or that an older mpiprof recorded.
std::optional<LocatedState> state_of(const Rank& rank);

}  // namespace mpiprof

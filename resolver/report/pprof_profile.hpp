// profile.proto, which `pprof` and many other viewers read. It carries its names, so it needs no binaries.
#pragma once

#include <span>
#include <string>

#include "resolver/model/symbols.hpp"

namespace mpiprof {

/// The gzipped profile of some ranks, with a sample type for each metric. Samples are labelled with
/// their rank, host and thread. Call arcs cannot be told in this format: such a profile gives self costs.
std::string pprof_profile(const Profile& profile, const Symbols& symbols, std::span<const RankId> ranks);

}  // namespace mpiprof

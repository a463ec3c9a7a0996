// Reads massif's heap snapshots. The largest becomes the profile: each allocating stack with the bytes that
// it held.
#pragma once

#include "resolver/import/recording.hpp"

namespace mpiprof {

bool is_massif_profile(Bytes start);
void read_massif_profile(const ProfileSource& source, Recording& recording);

}  // namespace mpiprof

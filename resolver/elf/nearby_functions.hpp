// Picks out the few functions that bear on some addresses. A library may export thousands, of which a
// profile enters none but its initializer; reading and sorting them all would be most of a small report.
#pragma once

#include <span>
#include <vector>

#include "resolver/model/address.hpp"

namespace mpiprof {

/// True for each function that covers one of the sorted addresses, or is the last to start before one or the
/// first behind, and for a few more. Functions that start together get one answer.
std::vector<bool> find_nearby(std::span<const AddressRange> functions, std::span<const ElfAddress> addresses);

}  // namespace mpiprof

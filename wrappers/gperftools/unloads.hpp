// A part lists the libraries that are loaded at its end. That holds for all of its samples only if none was
// unloaded meanwhile, since the next library takes the free addresses.
#pragma once

#include <cstdint>

namespace mpiprof {

/// Changes whenever a library is unloaded. It takes a lock that a forked child may inherit as held.
std::uint64_t count_unloads();

}  // namespace mpiprof

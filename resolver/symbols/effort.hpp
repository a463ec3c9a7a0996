// The dear ways to name stripped code take seconds for the dozens of libraries that any MPI program touches
// on its way to main. A report need not go them for code that costs next to nothing.
#pragma once

#include <functional>
#include <span>

#include "resolver/model/profile.hpp"

namespace mpiprof {

struct Effort {
    bool match_archive = true;  ///< with the static archive beside the library
    bool find_package = true;   ///< in the system's lists, for the remedy
};

/// What is worth doing for these locations, which are all of one module that have no name.
/// Safe from several threads. An empty policy spares no effort.
using EffortPolicy = std::function<Effort(ModuleId module, std::span<const LocationId> unnamed)>;

}  // namespace mpiprof

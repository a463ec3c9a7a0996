// Decides which function of the reference each function of the stripped build is, or that it cannot be told.
#pragma once

#include <vector>

#include "resolver/match/exports.hpp"

namespace mpiprof::matching {

struct Namesake {
    const Routine* stripped;
    const Routine* reference;
    bool is_twin;  ///< false for one of several equal functions that all have this name
};

/// By address in the stripped build. Includes the exported functions whose code is equal.
std::vector<Namesake> pair_routines(const Build& stripped, const Build& reference, const Exports& exports);

}  // namespace mpiprof::matching

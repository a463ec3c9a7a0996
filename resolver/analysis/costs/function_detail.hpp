// Picks one function by what the user calls it, and finds the cost at each of its locations.
#pragma once

#include <string_view>
#include <vector>

#include "resolver/analysis/costs/summary.hpp"

namespace mpiprof {

/// `wanted` is a name, with or without parameters and namespaces, or a part of one; "@module" and "@0xentry"
/// may follow. Throws a usage Error that lists the candidates where not exactly one function fits.
FunctionId choose_function(const Profile& profile, const Symbols& symbols, std::string_view wanted);

struct LocationCost {
    LocationId location;
    Cost self = 0;
    Cost called = 0;  ///< of the calls made there
};

/// The locations with cost at which the function is one of the frames, inlined or not.
std::vector<LocationCost> costs_within(const Profile& profile, const Symbols& symbols, const Summary& summary,
                                       FunctionId function);

}  // namespace mpiprof

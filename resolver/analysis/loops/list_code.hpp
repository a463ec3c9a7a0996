// Reads the instructions of a profile's functions from the files that ran.
#pragma once

#include <span>

#include "resolver/model/listing.hpp"
#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

/// For each function, the pieces of code that hold any of its locations; for one that was inlined, those of
/// the functions around it. A listing is empty where the code that ran is not found.
std::vector<Listing> list_functions(const Profile& profile, const Symbols& symbols,
                                    std::span<const FunctionId> functions, ModuleStore& modules);

}  // namespace mpiprof

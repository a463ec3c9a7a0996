// The copies that a run directory holds of files that only its nodes had.
#pragma once

#include <map>
#include <string>

#include "resolver/model/module.hpp"

namespace mpiprof {

/// Paths by build-id, or by the hash of the code where there is none.
using SavedCopies = std::map<std::string, std::string>;

SavedCopies find_saved_copies(const std::string& run);

void attach_saved_copy(Module& module, const SavedCopies& copies);

}  // namespace mpiprof

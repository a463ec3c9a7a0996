// Gives every location of a profile its frames.
#pragma once

#include "resolver/model/symbols.hpp"
#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

/// The result does not depend on `jobs`.
Symbols symbolize(const Profile& profile, ModuleStore& modules, unsigned jobs = 0);

}  // namespace mpiprof

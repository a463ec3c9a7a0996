// Explains the call stacks that did not come out whole.
#pragma once

#include <vector>

#include "resolver/model/symbols.hpp"
#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

/// For unwound stacks: how many are cut, and why. For frame-pointer stacks: which modules break them.
/// Silent about less than 1% of the samples.
std::vector<Problem> stack_warnings(const Profile& profile, const Symbols& symbols, ModuleStore& modules);

}  // namespace mpiprof

// On AArch64, valgrind 3.19 takes every plain branch for a call. callgrind then misses the return of a
// function that has one, and charges the caller's further work to that function and its library.
#pragma once

#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

/// Where the profile shows that fault: drops its calls, marks it as misattributed, and says why.
void distrust_lost_returns(Profile& profile, ModuleStore& modules);

}  // namespace mpiprof

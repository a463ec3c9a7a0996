// Which functions of a file the wishes of --probe mean.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "resolver/debuginfo/file_finder.hpp"
#include "wrappers/rundir/patch_plan.hpp"

namespace mpiprof {

struct WishedFunction {
    AddressRange range;  ///< empty for one that exists only inlined
    std::string symbol;
    bool is_resolver = false;
    PlannedProbe probe;  ///< so far without a patch
    std::string caveat;  ///< where its count is not simply that of the function in the source
};

/// Also notes in `plan` which wishes are fulfilled, and the names that are near to the others.
std::vector<WishedFunction> find_wished_functions(ModulePlan& plan, const PatchWishes& wishes,
                                                  const ModuleFiles& files, const SymbolSearch& search);

}  // namespace mpiprof

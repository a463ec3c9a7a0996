// The dear ways to name stripped code take seconds for the dozens of libraries that any MPI program touches
// on its way to main. A report need not go them for code that costs next to nothing.
#pragma once

#include <functional>
#include <vector>

#include "resolver/model/profile.hpp"

namespace mpiprof {

struct Effort {
    bool match_archive = true;  ///< with the static archive beside the library
    bool find_package = true;   ///< in the system's lists, for the remedy
};

/// How much of a module's debug information a view can show.
enum class DwarfUse { all, lines, none };

/// The locations of each function that has no name.
using UnnamedCode = std::vector<std::vector<LocationId>>;

/// Both are called from several threads. The default spares nothing.
struct EffortPolicy {
    std::function<Effort(ModuleId module, const UnnamedCode& unnamed)> for_unnamed = [](const auto&...) {
        return Effort{};
    };

    std::function<DwarfUse(const Module& module)> dwarf_use = [](const Module&) { return DwarfUse::all; };
};

}  // namespace mpiprof

// One function in detail: its source lines and instructions, with their costs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "resolver/analysis/analysis.hpp"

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

/// The text of a source file. It honours --path-map and --sysroot. `module` is what the file was compiled
/// into.
SourceText read_source(const std::string& path, const Module& module, const SymbolSearch& search);

/// One function's source lines with their costs; and its instructions, where they are wanted or it has no
/// lines.
std::string annotate(const Analysis& analysis, std::string_view function, bool with_instructions,
                     const TextStyle& style);

}  // namespace mpiprof

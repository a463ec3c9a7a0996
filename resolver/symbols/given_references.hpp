// Tells the user when a file of --match-with is of no use.
#pragma once

#include <vector>

#include "resolver/debuginfo/symbol_search.hpp"
#include "resolver/model/symbols.hpp"

namespace mpiprof {

/// Throws an Error for one that cannot be read, or is neither an ELF file nor an archive.
void require_references(const SymbolSearch& search);

/// One for each that named nothing. Being refused for some modules is normal, since all are tried.
std::vector<Problem> idle_reference_warnings(const Profile& profile, const Symbols& symbols,
                                             const SymbolSearch& search);

}  // namespace mpiprof

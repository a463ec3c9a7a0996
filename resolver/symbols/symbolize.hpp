// This folder turns addresses into functions, inlined calls and source lines.
//
//     ModuleStore modules{search};                          // finds each module's files when they are needed
//     const Symbols symbols = symbolize(profile, modules);  // the frames of every location of the profile
//
// A name comes from the module's DWARF or symbol table, else from matching its code with another build, else
// from the profile itself. Code without any reads libfoo.so.3+0x1b8190. The names depend on the profile and
// the search alone, never on what a report will show. For single addresses of one file, see
// file_symbolizer.hpp.
#pragma once

#include "resolver/model/symbols.hpp"
#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

/// The result does not depend on `jobs`.
Symbols symbolize(const Profile& profile, ModuleStore& modules, unsigned jobs = 0);

}  // namespace mpiprof

// The options that say where names come from, shared by every command that symbolizes.
#pragma once

#include "launcher/cli/options.hpp"
#include "resolver/debuginfo/symbol_search.hpp"

namespace mpiprof {

OptionGroup symbol_options();
SymbolSearch symbol_search(const Options& options);

}  // namespace mpiprof

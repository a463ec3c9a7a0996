// The text of a source file, to show beside its costs.
#pragma once

#include <string>

#include "resolver/debuginfo/symbol_search.hpp"
#include "resolver/report/report.hpp"

namespace mpiprof {

/// Honours --path-map and --sysroot. `module` is what the file was compiled into.
SourceText read_source(const std::string& path, const Module& module, const SymbolSearch& search);

}  // namespace mpiprof

// The text of a source file, to show beside its costs.
#pragma once

#include <string>
#include <vector>

#include "resolver/debuginfo/symbol_search.hpp"
#include "resolver/model/module.hpp"

namespace mpiprof {

struct SourceText {
    std::vector<std::string> lines;  ///< line 1 first, printable, with tabs expanded
    std::string remark;              ///< why there is no text, or why it may not be what was compiled
};

/// Honours --path-map and --sysroot. `module` is what the file was compiled into.
SourceText read_source(const std::string& path, const Module& module, const SymbolSearch& search);

}  // namespace mpiprof

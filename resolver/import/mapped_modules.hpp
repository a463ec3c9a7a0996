// Which programs and libraries a profiler's own files show, whether or not they had cost.
#pragma once

#include <string>
#include <vector>

#include "resolver/import/inputs.hpp"
#include "resolver/model/module.hpp"

namespace mpiprof {

struct MappedModules {
    RankNumber rank = 0;
    std::string host;             ///< empty where the files do not tell
    std::vector<Module> modules;  ///< in the order of mapping; callgrind knows only those that ran code
    std::vector<Problem> warnings;
};

/// Unwinds and names nothing. Throws an Error for a file that shows nothing.
MappedModules list_mapped_modules(const RankFiles& files);

}  // namespace mpiprof

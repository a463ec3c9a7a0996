// Where the user wants names to be looked for.
#pragma once

#include <string>
#include <vector>

namespace mpiprof {

struct PathMapping {
    std::string from;
    std::string to;

    bool operator==(const PathMapping&) const = default;
};

struct SymbolSearch {
    std::vector<std::string> debug_dirs;
    std::vector<std::string> packages;
    std::string sysroot;
    std::vector<PathMapping> path_map;
    std::vector<std::string> match_with;
    bool match = true;
    bool thorough = false;  ///< also use static archives for code that costs next to nothing

    bool operator==(const SymbolSearch&) const = default;
};

}  // namespace mpiprof

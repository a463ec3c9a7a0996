// --debug-dir in the one layout that valgrind reads without a debuglink: ROOT/<the object's path>.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "wrappers/rundir/environment.hpp"

namespace mpiprof {

/// A new private folder in the host's temporary space. Throws an Error.
std::filesystem::path make_debug_tree_root();

/// Links each file of `debug_dirs` to the objects with its build-id. Since dlopen and scripts hide what
/// will be loaded, it looks at every file in the folders from which the program is likely to load.
void fill_debug_tree(const std::filesystem::path& root, std::span<const std::string> debug_dirs,
                     const std::filesystem::path& program, const Environment& environment);

}  // namespace mpiprof

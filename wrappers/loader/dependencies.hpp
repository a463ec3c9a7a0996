// Asks a program's own loader what it would load, as ldd does. None of the program's code runs.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "wrappers/rundir/environment.hpp"

namespace mpiprof {

struct Dependency {
    std::string name;
    std::string path;  ///< empty where the loader finds none
};

/// Empty for a script, a static program, and a program whose loader is not glibc's.
std::vector<Dependency> list_dependencies(const std::filesystem::path& program, Environment environment);

}  // namespace mpiprof

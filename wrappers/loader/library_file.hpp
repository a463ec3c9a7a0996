// What a library or a program on this host is, as far as the loader cares.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "wrappers/rundir/environment.hpp"
#include "wrappers/rundir/loader_record.hpp"

namespace mpiprof {

struct LibraryFile {
    std::string defect;  ///< why the loader would refuse it, to follow its name: "does not exist"
    std::string soname;  ///< empty where it has none
    std::string build_mark;
    bool is_damaged_or_foreign = false;  ///< a library, but cut short or for another architecture
};

LibraryFile inspect_library(const std::filesystem::path& file);

/// `file` as a candidate for `name`. Its path is empty where the loader would refuse it.
LibraryCopy library_copy(std::string name, const std::filesystem::path& file);

enum class ProgramKind {
    dynamic,
    statically_linked,
    privileged,  ///< setuid, setgid or with capabilities: the loader ignores its variables
    other,       ///< a script, or a file that cannot be read
};

struct ProgramFile {
    ProgramKind kind = ProgramKind::other;
    std::string interpreter;  ///< its dynamic loader
};

ProgramFile inspect_program(const std::filesystem::path& file);

/// With links resolved; as it is where that fails.
std::string real_path(const std::filesystem::path& file);

// Asks a program's own loader what it would load, as ldd does. None of the program's code runs.

struct Dependency {
    std::string name;
    std::string path;  ///< empty where the loader finds none
};

/// Empty for a script, a static program, and a program whose loader is not glibc's.
std::vector<Dependency> list_dependencies(const std::filesystem::path& program, Environment environment);

}  // namespace mpiprof

// How this process was started, and starting it once more before any of the program's code has run.
#pragma once

#include <string_view>

namespace mpiprof {

struct ProcessStart {
    char** arguments = nullptr;
    char** environment = nullptr;
    const char* executed = "";    ///< the path that exec was given; a script's, for its interpreter
    bool through_loader = false;  ///< started as `ld.so PROGRAM`

    /// Empty where it is not set.
    std::string_view variable(std::string_view name) const;

    /// A path that opens the program's own file.
    const char* program() const { return through_loader ? arguments[0] : "/proc/self/exe"; }

    /// valgrind's launcher gets the program's environment on the way, but is no part of the job.
    bool is_profilers_own() const;

    /// The loader reads its variables only once. This executes the program again, with `element`
    /// added to the end of the list in the variable `name`. Returns only where that is impossible.
    void restart_with(std::string_view name, std::string_view element) const;

    /// The same, with these arguments and variables.
    void restart(char** new_arguments, char** new_environment) const;
};

/// Whether a program of this file name is there to start others: a shell, env, numactl, an interpreter.
bool starts_other_programs(std::string_view file_name);

}  // namespace mpiprof

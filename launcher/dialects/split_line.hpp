// Splits what follows a launcher's name into sections. It never guesses where a program starts.
#pragma once

#include <span>

#include "launcher/dialects/launch_line.hpp"

namespace mpiprof {

/// The command line around the launcher's words, so that an error can show it corrected.
struct LineContext {
    std::span<const OptionGroup> groups;  ///< mpiprof's own options
    std::vector<std::string> before;      ///< "mpiprof", the subcommand, and mpiprof's options as typed
    bool launcher_typed = true;           ///< false in `mpiprof -np 4 ./a.out`
    bool needs_program = true;
};

/// Throws a usage Error that shows the way out.
LaunchLine split_line(const Dialect& dialect, std::string launcher, Arguments words,
                      const LineContext& context);

}  // namespace mpiprof

// Reads a command line that ends in a job: mpiprof's options, then a launcher's, then the programs.
#pragma once

#include <span>
#include <string_view>

#include "launcher/mpi/launch_line.hpp"
#include "launcher/options/options.hpp"

namespace mpiprof {

struct JobLine {
    Options options;
    LaunchLine line;
};

/// `command` is the subcommand's name, for messages; empty for the default one.
/// Asks the launcher for its dialect. Throws an Error for a wrong line or a missing launcher.
JobLine read_job_line(std::string_view command, std::span<const OptionGroup> groups, Arguments arguments);

/// The same where the program may be left out; the launcher is then mpirun unless another is named.
JobLine read_launcher_line(std::string_view command, std::span<const OptionGroup> groups,
                           Arguments arguments);

/// For a program that mpiprof starts by itself: whatever follows the options, and a `--`, is the program's.
JobLine read_program_line(std::span<const OptionGroup> groups, Arguments arguments);

}  // namespace mpiprof

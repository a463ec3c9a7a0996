// The command line of Apptainer and of Singularity: apptainer [OPTIONS] exec [OPTIONS] IMAGE PROGRAM ...
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "wrappers/rundir/environment.hpp"

namespace mpiprof {

struct ContainerLine {
    std::vector<std::string> options;  ///< the subcommand's: "--bind" for --bind=/a, "-e" and "-B" for -eB/a
    std::size_t options_end = 0;       ///< the place of the first word behind them
    std::string image;                 ///< empty where the subcommand runs nothing in a container
    std::string program;               ///< empty where the image chooses it
};

/// Nothing where the words, whatever the first is called, have no subcommand of these runtimes.
std::optional<ContainerLine> read_container_line(std::span<const std::string> words);

/// The same, for a command whose first word is such a runtime.
std::optional<ContainerLine> container_line_of(std::span<const std::string> command);

/// What the user would call the command's program: for a container that is the one inside, or else the image.
std::string program_behind(std::span<const std::string> command);

struct Obstacle {
    std::string cause;
    std::string remedy;
};

/// Why mpiprof cannot get into the container that the runtime would start in `environment`.
std::optional<Obstacle> find_obstacle(const ContainerLine& line, const Environment& environment);

/// The options that mount `source` at `target`.
std::vector<std::string> mount_options(const std::string& source, const std::string& target);

}  // namespace mpiprof

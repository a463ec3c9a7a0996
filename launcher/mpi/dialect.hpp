// What mpiprof must know of a launcher to rewrite its line. Each dialect has its own file.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/options/options.hpp"

namespace mpiprof {

/// One option of a launcher, with its values.
struct LauncherOption {
    std::string name;  ///< without dashes; empty for a word that mpiprof cannot read
    std::vector<std::string> values;
    std::vector<std::string> words;  ///< as typed
};

/// A variable that the launcher's line gives to the ranks.
struct LineVariable {
    std::string name;
    std::optional<std::string> value;  ///< nothing where the line passes on the launching shell's
};

/// Option names without dashes, separated by spaces.
struct Names {
    std::string_view text;

    bool contains(std::string_view name) const;
};

struct Dialect {
    std::string_view title;
    Names switches;
    Names with_one_value;
    Names with_two_values;

    Names rank_counts;     ///< the number of ranks of a section
    Names hosts;           ///< these may place ranks on other hosts
    Names only_for_job;    ///< these redirect, label or time the ranks, and would spoil an errand
    Names program_files;   ///< the programs are named in a file, out of mpiprof's reach
    Names program_copies;  ///< the launcher would copy mpiprof-rank instead of the program
    Names directories;     ///< the ranks' working directory
    Names search_paths;    ///< further folders in which the program is looked for

    std::string_view errand_option;  ///< added to the lines of mpiprof's own errands

    /// The option that starts at the first word; nothing where its number of values is unknown.
    std::optional<LauncherOption> (*read_option)(const Dialect& self, Arguments words) = nullptr;
    std::vector<LineVariable> (*variables)(const LauncherOption& option) = nullptr;
};

const Dialect& open_mpi_4();
const Dialect& open_mpi_5();
const Dialect& hydra();
const Dialect& slurm();

/// For any other mpiexec: knows only the options that the MPI standard names.
const Dialect& standard_mpiexec();

/// Whether the base name is a launcher's, with any suffix: mpiexec.mpich, /opt/ompi5/bin/mpirun.
bool is_launcher_name(std::string_view path);

/// srun is known by its name: without a controller it does not even tell its version.
bool is_srun(std::string_view path);

/// The dialect of the launcher that answered --version with this text.
const Dialect& dialect_of_version(std::string_view text);

/// Reads -name, --name and --name=value by the dialect's tables. Throws a usage Error if a value is missing.
std::optional<LauncherOption> read_tabled_option(const Dialect& dialect, Arguments words);

/// From NAME or NAME=VALUE.
LineVariable parse_line_variable(std::string_view text);

}  // namespace mpiprof

// What mpiprof must know of a launcher to rewrite its line. Each dialect has its own file.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/cli/options.hpp"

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

    Names rank_variables;  ///< in which it tells a process its rank
    /// A variable that it gives to every rank unasked, and not in arguments. Empty where it has no such way.
    std::string_view key_variable = "MPIPROF_KEY";
    bool finds_hosts_itself = false;   ///< so that any line may reach other hosts
    bool shell_reads_command = false;  ///< the program's words pass through a remote shell

    std::string_view errand_option;   ///< added to the lines of mpiprof's own errands
    std::string_view end_of_options;  ///< added in front of mpiprof's programs

    /// The option that starts at the first word; nothing where its number of values is unknown.
    std::optional<LauncherOption> (*read_option)(const Dialect& self, Arguments words) = nullptr;
    std::vector<LineVariable> (*variables)(const LauncherOption& option) = nullptr;

    /// If set: reads what stands between a section's options and its program, from the start of `words`.
    std::vector<LauncherOption> (*read_operands)(std::span<const LauncherOption> options, Arguments words,
                                                 bool needs_program) = nullptr;

    /// If set: widens an option that would keep `variable` from the ranks.
    void (*let_through)(LauncherOption& option, const std::string& variable) = nullptr;
};

const Dialect& open_mpi_4();
const Dialect& open_mpi_5();
const Dialect& hydra();
const Dialect& intel_hydra();
const Dialect& mpirun_rsh();
const Dialect& pals();
const Dialect& slurm();

/// For any other mpiexec: knows only the options that the MPI standard names.
const Dialect& standard_mpiexec();

/// Whether the base name is a launcher's, with any suffix: mpiexec.mpich, /opt/ompi5/bin/mpirun.
bool is_launcher_name(std::string_view path);

/// Null for a launcher that must be asked. mpirun_rsh has no --version, and srun none without a controller.
const Dialect* dialect_of_name(std::string_view path);

/// The dialect of the launcher that answered --version with this text.
const Dialect& dialect_of_version(std::string_view text);

/// Reads -name, --name and --name=value by the dialect's tables. Throws a usage Error if a value is missing.
std::optional<LauncherOption> read_tabled_option(const Dialect& dialect, Arguments words);

/// The same where -env and -genv take NAME VALUE, or NAME=VALUE as one word; and what such options set.
std::optional<LauncherOption> read_hydra_option(const Dialect& dialect, Arguments words);
std::vector<LineVariable> hydra_variables(const LauncherOption& option);

/// From NAME or NAME=VALUE.
LineVariable parse_line_variable(std::string_view text);

}  // namespace mpiprof

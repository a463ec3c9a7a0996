// launcher/dialects knows the MPI launchers. It splits a command such as `mpirun -np 4 ./a.out` into the
// launcher's options and the programs, and puts mpiprof's own programs into it. It starts nothing.
//
// All that mpiprof knows about one launcher is a Dialect. To add a launcher, write a file like pals.cpp,
// declare its Dialect below, and list it in dialect.cpp. Other code reads the fields of a Dialect, and never
// asks which one it is. If the launcher has rank variables of its own, add them to the table in
// wrappers/rundir/rank_identity.cpp too: the ranks need them also when mpiprof did not start the launcher.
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

/// A list of names, separated by spaces. Options are listed without their dashes.
struct Names {
    std::string_view text;

    std::vector<std::string> all() const;
    bool contains(std::string_view name) const;
};

/// What to tell users about a launcher. The defaults suit an mpirun that comes with an MPI library.
struct LauncherAdvice {
    std::string_view example = "mpirun -np";  ///< starts the number of ranks that follows it
    std::string_view if_missing =
        "load your MPI (module load openmpi, or apt install openmpi-bin), or give the path of its launcher:\n"
        "mpiprof /opt/mpi/bin/mpirun -np 4 ./a.out";

    // For a program whose MPI library cannot connect to the launcher.
    std::string_view for_open_mpi =
        "start it with the launcher of its own MPI (Debian: mpirun.openmpi), or rebuild it with this launcher's mpicc";
    std::string_view for_mpich =
        "start it with the launcher of its own MPI (Debian: mpiexec.mpich), or rebuild it with this launcher's mpicc";
    std::string_view for_unknown_mpi =
        "start it with the launcher of its own MPI, or rebuild it with this launcher's mpicc";

    /// A command that reaches given nodes from another allocation; empty where the job's own line does that.
    std::string_view on_given_nodes;

    /// Binds each rank to {} cores of its own.
    std::string_view binding;
};

struct Dialect {
    std::string_view title;

    // How to recognize it.
    Names commands{"mpirun mpiexec"};  ///< each may have a suffix, as in mpiexec.mpich
    /// Whether `--version` printed this. Null where the command's name is enough.
    bool (*matches_version)(std::string_view text) = nullptr;
    std::string_view
        link_target;  ///< the file that its commands link to, if that saves asking for the version

    // Its options, by their number of values.
    Names switches;
    Names with_one_value;
    Names with_two_values;

    // The options that mean something to mpiprof.
    Names rank_counts;     ///< the number of ranks of a section
    Names hosts;           ///< these may place ranks on other hosts
    Names only_for_job;    ///< these redirect, label or time the ranks, and are left out for mpiprof-agent
    Names program_files;   ///< the programs are named in a file, where mpiprof cannot wrap them
    Names program_copies;  ///< the launcher would copy mpiprof-rank instead of the program
    Names directories;     ///< the ranks' working directory
    Names search_paths;    ///< further folders in which the program is looked for

    // Environment variables.
    Names rank_variables;       ///< in which it tells a process its rank
    Names host_file_variables;  ///< from which it takes a list of hosts
    /// Set inside an allocation. Outside one, each launch may get other nodes. Empty if it never does.
    std::string_view allocation_variable;
    /// A variable that it gives to every rank by default, and not in arguments. Empty where there is none.
    std::string_view key_variable = "MPIPROF_KEY";

    bool finds_hosts_itself = false;   ///< so that any line may reach other hosts
    bool shell_reads_command = false;  ///< the program's words pass through a remote shell
    int open_mpi_version = 0;          ///< of the Open MPI that it belongs to: 5, or 4 for any older one

    std::string_view agent_option;    ///< added to the lines that start mpiprof-agent
    std::string_view end_of_options;  ///< added in front of mpiprof's programs

    /// The option that starts at the first word; nothing where its number of values is unknown.
    std::optional<LauncherOption> (*read_option)(const Dialect& self, Arguments words) = nullptr;
    std::vector<LineVariable> (*variables)(const LauncherOption& option) = nullptr;

    /// If set: reads the words between a section's options and its program, from the start of `words`.
    std::vector<LauncherOption> (*read_operands)(std::span<const LauncherOption> options, Arguments words,
                                                 bool needs_program) = nullptr;

    /// If set: changes an option that would keep `variable` from the ranks.
    void (*let_through)(LauncherOption& option, const std::string& variable) = nullptr;

    LauncherAdvice advice;

    /// Nothing for an option that is in none of the three lists.
    std::optional<std::size_t> count_values(std::string_view option) const;
};

namespace dialects {
extern const Dialect open_mpi_4, open_mpi_5, hydra, intel_hydra, mpirun_rsh, pals, slurm;
extern const Dialect standard_mpiexec;  ///< any other mpiexec: only the options of the MPI standard
}  // namespace dialects

/// The table.
std::span<const Dialect* const> all_dialects();

/// Whether the base name is a launcher's command: mpiexec.mpich, /opt/ompi5/bin/mpirun.
bool is_launcher_name(std::string_view path);

/// Whether it is a launcher without a dialect, which needs `mpiprof exec`.
bool is_unsupported_launcher(std::string_view path);

/// The launcher for a line that names none.
std::string default_launcher();

// Three ways to recognize a launcher. The first two return null where only the third can tell.
const Dialect* dialect_of_name(std::string_view path);
const Dialect* dialect_of_link_target(std::string_view path);
const Dialect& dialect_of_version(std::string_view text);

/// The first dialect that tells ranks their number in this variable, else the standard one.
const Dialect& dialect_of_rank_variable(std::string_view variable);

// For the dialects' own files.

/// Reads -name, --name and --name=value by the dialect's lists. Throws a usage Error if a value is missing.
std::optional<LauncherOption> read_tabled_option(const Dialect& dialect, Arguments words);

/// The same where -env and -genv take NAME VALUE, or NAME=VALUE as one word; and what such options set.
std::optional<LauncherOption> read_hydra_option(const Dialect& dialect, Arguments words);
std::vector<LineVariable> hydra_variables(const LauncherOption& option);

/// From NAME or NAME=VALUE, and from a list of those.
LineVariable parse_line_variable(std::string_view text);
std::vector<LineVariable> parse_line_variables(std::string_view list, char separator);

}  // namespace mpiprof

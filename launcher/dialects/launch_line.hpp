// A launcher's line, split into options and programs, and the lines that mpiprof makes of it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/dialects/dialect.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/environment.hpp"

namespace mpiprof {

/// One program with its options. An MPMD line has several, separated by colons.
struct LineSection {
    std::vector<LauncherOption> options;
    std::vector<std::string> command;  ///< the program and its arguments

    /// The last option that has one of these names, or null.
    const LauncherOption* find(Names names) const;
};

struct LaunchLine {
    const Dialect* dialect = nullptr;  ///< null without a launcher: then there is one section
    std::string launcher;              ///< as typed
    std::vector<LineSection> sections;

    bool has_launcher() const { return dialect != nullptr; }
};

/// The command line around the launcher's words, so that an error can show it corrected.
struct LineContext {
    std::span<const OptionGroup> groups;  ///< mpiprof's own options
    std::vector<std::string> before;      ///< "mpiprof", the subcommand, and mpiprof's options as typed
    bool launcher_typed = true;           ///< false in `mpiprof -np 4 ./a.out`
    bool needs_program = true;
};

/// Splits the words that follow the launcher's name. It never guesses where a program starts: it throws a
/// usage Error that says how to correct the line.
LaunchLine split_line(const Dialect& dialect, std::string launcher, Arguments words,
                      const LineContext& context);

/// The line as the user gave it, with a `--` only where split_line needs one.
std::vector<std::string> plain_words(const LaunchLine& line);

/// The line with `wrapper` in front of each program.
std::vector<std::string> wrapped_words(const LaunchLine& line, Arguments wrapper);

/// A line that starts `command` wherever `line` starts a rank, and leaves its output as it is.
std::vector<std::string> agent_words(const LaunchLine& line, Arguments command);

/// The number of ranks, where every section states its own.
std::optional<RankNumber> stated_size(const LaunchLine& line);

/// The same, or else the number of tasks in the batch job.
std::optional<RankNumber> expected_size(const LaunchLine& line, const Environment& environment);

/// What the options of all sections give to the ranks.
std::vector<LineVariable> line_variables(const LaunchLine& line);

/// The variables in which the launcher tells a process its rank; none where that is unknown.
std::vector<std::string> rank_variables(const LaunchLine& line);

/// The variable in which the key to the values of --env reaches the ranks; empty where there is none.
std::string key_variable(const LaunchLine& line);

/// Changes the options that would keep this variable of the launcher's own environment from the ranks.
void let_through(LaunchLine& line, const std::string& variable);

/// False where neither the line nor a batch system's variables name other hosts.
bool may_use_other_hosts(const LaunchLine& line, const Environment& environment);

}  // namespace mpiprof

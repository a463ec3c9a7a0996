// Reads a command line that ends in a job: mpiprof's options, then a launcher's, then the programs. It
// catches mistakes before any rank starts: a missing program, or mpiprof on the wrong side of the launcher.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "launcher/cli/options.hpp"
#include "launcher/dialects/launch_line.hpp"
#include "launcher/process/child_process.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/rank_identity.hpp"

namespace mpiprof {

struct JobLine {
    Options options;
    LaunchLine line;
};

/// The launcher is missing, or crashes when it is asked for its version.
struct BrokenLauncher : Error {
    BrokenLauncher(Problem problem, int status, std::string crashed_launcher)
        : Error{std::move(problem), status}, crashed{std::move(crashed_launcher)} {}

    std::string crashed;  ///< its name, if it died of a signal
};

Problem launcher_crash(const std::string& launcher, const ChildEnd& end);

/// read_job_line saves the time of asking a launcher whose file tells its dialect. This asks such a one,
/// after it has started no rank. Throws BrokenLauncher.
void check_unasked_launcher(const std::string& launcher);

/// `command` is the subcommand's name, for messages; empty for the default one.
/// Asks the launcher for its dialect. Throws an Error for a wrong line or a missing launcher.
JobLine read_job_line(std::string_view command, std::span<const OptionGroup> groups, Arguments arguments);

/// The same where the program may be left out; the launcher is then mpirun unless another is named.
JobLine read_launcher_line(std::string_view command, std::span<const OptionGroup> groups,
                           Arguments arguments);

/// For a program that mpiprof starts by itself: whatever follows the options, and a `--`, is the program's.
JobLine read_program_line(std::span<const OptionGroup> groups, Arguments arguments,
                          const char* if_missing = "no program is named");

/// Throws a usage Error where the program is a launcher, also behind the likes of `timeout 30` or `env`.
/// `command` is the subcommand of the corrected line; empty for the default one.
void refuse_launcher_as_program(std::string_view command, std::span<const OptionGroup> groups,
                                Arguments arguments);

/// For a line without a launcher: throws a usage Error where mpiprof itself is one of several ranks.
void refuse_forgotten_exec(const RankIdentity& identity, Arguments command);

/// Finds a section's program on this host as its launcher would. Where the launcher would find it but a shell
/// would not, as `a.out` in the working directory, the section gets its path, since it is mpiprof-rank that
/// starts it now.
std::optional<std::filesystem::path> locate_program(const LaunchLine& line, LineSection& section);

/// Why locate_program found nothing, with a shell's status.
Error missing_program(const LaunchLine& line, const LineSection& section);

}  // namespace mpiprof

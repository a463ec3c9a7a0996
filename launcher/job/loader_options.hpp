// Turns --lib, --lib-dir, --env and this shell's loader variables into the LoaderPlan that every rank gets.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "launcher/cli/options.hpp"
#include "launcher/dialects/dialect.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/environment.hpp"
#include "wrappers/rundir/loader_plan.hpp"

namespace mpiprof {

/// --lib, --lib-dir, --env, --no-forward and --no-audit.
OptionGroup loader_options();

/// Overwrites each VALUE of `--env NAME=VALUE` among this process's own arguments, which `ps` shows.
void hide_env_values(std::span<char*> arguments);

struct LoaderChoice {
    LoaderPlan plan;
    std::vector<Problem> notes;  ///< to be printed before the job starts
};

/// `line_variables` are those of all sections of the launcher's line. Throws a usage Error for a
/// wrong option, and an Error with status 125 for a file that cannot be forced.
LoaderChoice choose_loader_plan(const Options& options, const std::vector<LineVariable>& line_variables,
                                const Environment& shell = Environment::current());

/// Notes in a new run directory which libraries these programs would load in the launching shell,
/// so that the summary can tell where a rank differed. Programs that are not on this host are skipped.
void record_expected_libraries(const std::filesystem::path& run,
                               const std::vector<std::filesystem::path>& programs, const LoaderPlan& plan);

}  // namespace mpiprof

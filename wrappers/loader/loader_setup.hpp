// On a rank: turns the loader's plan into the program's environment, and checks the outcome.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/environment.hpp"
#include "wrappers/rundir/loader_plan.hpp"

namespace mpiprof {

struct LoaderContext {
    std::filesystem::path rank_folder;
    std::filesystem::path library_folder;  ///< holds mpiprof's own shared libraries
    std::filesystem::path program;         ///< as found on PATH
    std::vector<std::string> preloads;     ///< further libraries that the tool needs in the program
};

/// Sets the loader's variables, the user's --env and the recorder's variables. Returns warnings.
/// Throws an Error where the program must not start. The calling process must outlive the program:
/// a path with a space reaches the loader through one of its descriptors.
std::vector<Problem> prepare_loader(const LoaderPlan& plan, const LoaderContext& context,
                                    Environment& environment);

/// Before glibc 2.35 any auditor slows calls through the PLT, and crashes many AArch64 programs.
bool audits_well(const std::string& glibc_version);

/// Two steps of prepare_loader, which a process in a container takes again with other paths.
void add_auditor(const std::string& auditor, Environment& environment);
void add_preloads(const std::string& libraries, Environment& environment);

/// Why the forced files on this host are not those of the launching host; empty where they are.
/// The problems name no host, so that equal ones can be grouped.
std::vector<Problem> check_forced_files(const LoaderPlan& plan);

struct LoaderOutcome {
    std::optional<Problem> violation;  ///< a forced library was not the one loaded: the rank ends with 125
    std::vector<Problem> warnings;
};

/// Reads the rank's records after the program has ended with `exit_code`, or by a signal.
LoaderOutcome check_loader(const LoaderPlan& plan, const std::filesystem::path& rank_folder,
                           std::optional<int> exit_code);

}  // namespace mpiprof

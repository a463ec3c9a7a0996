// This folder steers the dynamic loader on a rank. It turns the plan into the program's environment, which
// preloads mpiprof's libraries and forces the user's, and afterwards checks what was really loaded.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/environment.hpp"
#include "wrappers/rundir/loader_plan.hpp"
#include "wrappers/rundir/loader_record.hpp"

namespace mpiprof {

struct LoaderContext {
    std::filesystem::path rank_folder;
    std::filesystem::path library_folder;  ///< holds mpiprof's own shared libraries
    std::filesystem::path program;         ///< as found on PATH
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
LoaderOutcome check_loader(const LoaderPlan& plan, const RankFolder& rank_folder,
                           std::optional<int> exit_code);

// Carries the launching shell's LD_LIBRARY_PATH and LD_PRELOAD, and --env, into a rank's environment.

/// Split as the loader splits them. An empty folder stays: it means the working directory.
std::vector<std::string> split_library_path(std::string_view value);
std::vector<std::string> split_preload(std::string_view value);

/// Changes `environment`, and returns what it was before and what the user asked for.
LoaderRecord forward_variables(const LoaderPlan& plan, Environment& environment);

// Makes --lib and --lib-dir win on a rank, with the auditor or without.

/// A path to `file` that can stand in the loader's lists, which have no quoting. It is good
/// for as long as this process lives.
std::string listable_path(const std::filesystem::path& file);

std::vector<ForcingRequest> forcing_requests(const LoaderPlan& plan);

/// Writes the table that the code inside the program reads.
void force_with_auditor(const LoaderPlan& plan, const LoaderContext& context);

/// Writes that table too, and preloads the forced libraries that the program is known to need.
void force_without_auditor(const LoaderPlan& plan, const LoaderContext& context, Environment& environment);

/// Puts each --lib-dir on LD_LIBRARY_PATH. Most loads then find it by themselves, also those of plug-ins.
void search_forced_folders(const std::vector<ForcedLibrary>& libraries, Environment& environment);

/// The forced libraries that the program needs at its start, and would not find by itself.
std::vector<ForcedLibrary> forced_dependencies(const LoaderPlan& plan, const std::filesystem::path& program,
                                               const Environment& environment);

}  // namespace mpiprof

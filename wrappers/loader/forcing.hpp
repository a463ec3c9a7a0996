// Makes --lib and --lib-dir win on a rank, with the auditor or without.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/rundir/loader_record.hpp"

namespace mpiprof {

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

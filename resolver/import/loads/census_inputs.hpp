// The census of what the user names: a run directory, or profilers' own files.
#pragma once

#include <string>
#include <vector>

#include "resolver/import/loads/census.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// Whether `path` is something to read rather than a program to run: a folder, or a profile.
bool is_recording(const std::string& path);

/// Throws an Error where nothing can be read. What was read only in part adds to `warnings`.
LibraryCensus read_census_of(const std::vector<std::string>& names, std::vector<Problem>& warnings);

/// One for each run that `name` holds, and one for all its profilers' own files.
std::vector<LibraryCensus> read_each_census(const std::string& name);

}  // namespace mpiprof

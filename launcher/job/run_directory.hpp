// Names and makes the run directory: private to its owner, and never one that holds anything.
#pragma once

#include <filesystem>
#include <string_view>

namespace mpiprof {

/// mpiprof.<program>.<date>-<time>
std::filesystem::path default_run_name(std::string_view program);

/// Throws an Error where `run` holds something already.
void refuse_used_folder(const std::filesystem::path& run);

/// Makes `run`, or takes it if it is empty. With `may_rename`, a name in use gets a number instead of an
/// Error.
std::filesystem::path claim_run_directory(const std::filesystem::path& run, bool may_rename);

/// For the ranks of `exec`, which all make the same folder at once.
void join_run_directory(const std::filesystem::path& run);

/// Empties a run directory in which no rank has written, so that the same line can be tried again.
void release_run_directory(const std::filesystem::path& run, bool keep_folder);

}  // namespace mpiprof

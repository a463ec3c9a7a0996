// Where a rank writes on a host that does not see the run directory: a node-local spool of the same layout.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace mpiprof {

/// Whether this host can write to that very run directory, rather than to another at the same path.
bool shares_run_directory(const std::filesystem::path& run, std::string_view run_id);

/// `run` where this host shares it, or where `run_id` is empty; else the spool, which is made on demand.
/// Throws an Error where there is no place to write.
std::filesystem::path writable_run_directory(const std::filesystem::path& run, std::string_view run_id);

/// This host's spool of that run, if it has one.
std::optional<std::filesystem::path> find_spool(std::string_view run_id);

/// Whether the ranks that write to this spool have ended, or do so within their grace.
bool await_idle_spool(const std::filesystem::path& spool);

/// The spool's own name, inside a host's temporary folder.
std::string spool_name(std::string_view run_id);

}  // namespace mpiprof

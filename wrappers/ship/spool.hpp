// Where a rank writes on a host that does not see the run directory: a node-local spool of the same layout.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace mpiprof {

/// Leaves the mark by which ranks tell this run directory from another at the same path.
void mark_run_directory(const std::filesystem::path& run, std::string_view run_id);

/// The mark in `run`; empty where this host sees none.
std::string read_run_id(const std::filesystem::path& run);

/// `run` where this host shares it, or where `run_id` is empty; else the spool, which is made on demand.
/// Throws an Error where there is no place to write.
std::filesystem::path writable_run_directory(const std::filesystem::path& run, std::string_view run_id);

/// This host's spool of that run, if it has one.
std::optional<std::filesystem::path> find_spool(std::string_view run_id);

}  // namespace mpiprof

// Where mpiprof's programs for the nodes are installed.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

/// The program beside the running mpiprof, or else on PATH. Throws an Error where there is none.
std::filesystem::path installed_program(std::string_view name);

/// The same program on the other hosts.
std::filesystem::path node_program(std::string_view name, const std::optional<std::string>& remote_prefix);

/// The words that start one of those programs on any host of a job.
std::vector<std::string> node_program_words(std::string_view name,
                                            const std::optional<std::string>& remote_prefix);

}  // namespace mpiprof

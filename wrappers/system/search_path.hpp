// Finds a program as a shell does.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace mpiprof {

bool is_executable_file(const std::filesystem::path& file);

/// The executable file that `name` means among `folders`, which are separated by colons.
std::optional<std::filesystem::path> find_in_folders(const std::string& name, std::string_view folders);

/// The same for PATH.
std::optional<std::filesystem::path> find_on_path(const std::string& name);

}  // namespace mpiprof

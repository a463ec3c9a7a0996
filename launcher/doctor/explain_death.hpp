// Why a command that is no rank, such as mpirun itself, dies of a signal.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// Runs the command again, silently, with the crash recorder of `library_folder` inside it and its children.
/// Names the library, function and instruction of the first crash; nothing where none was recorded.
std::optional<Problem> explain_death(const std::vector<std::string>& command,
                                     const std::filesystem::path& library_folder);

}  // namespace mpiprof

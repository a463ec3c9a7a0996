// Lines in which mpiprof stands on the wrong side of the launcher, and so would not see one job of ranks.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "launcher/cli/options.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// Throws a usage Error where the program is a launcher, also behind the likes of `timeout 30` or `env`.
/// `command` is the subcommand of the corrected line; empty for the default one.
void refuse_launcher_as_program(std::string_view command, std::span<const OptionGroup> groups,
                                Arguments arguments);

/// For a line without a launcher: throws a usage Error where this process is one of several ranks.
void refuse_forgotten_exec(std::span<const OptionGroup> groups, Arguments arguments);

/// For a run without a launcher: a warning where one of its processes was a launcher after all.
std::optional<Problem> explain_inner_launcher(const std::filesystem::path& rank_folder);

}  // namespace mpiprof

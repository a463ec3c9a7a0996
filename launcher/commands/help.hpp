// The text of --help.
#pragma once

#include <string>
#include <string_view>

#include "launcher/commands/command.hpp"

namespace mpiprof {

/// `extra` stands between the description and the options.
std::string help_text(const Command& command, std::size_t width, std::string_view extra = {});

}  // namespace mpiprof

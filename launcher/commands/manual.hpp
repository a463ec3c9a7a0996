// The man page, made from the same descriptions as --help.
#pragma once

#include <span>
#include <string>

#include "launcher/commands/command.hpp"

namespace mpiprof {

/// In roff.
std::string manual_page(std::span<const NamedCommand> commands);

}  // namespace mpiprof

// What the shells' completion offers, from the same descriptions as --help.
#pragma once

#include <span>
#include <string>

#include "launcher/commands/command.hpp"

namespace mpiprof {

/// `words` follow "mpiprof", and the last is being typed. One whole word on each line;
/// none where a file's name is wanted.
std::string completions(std::span<const NamedCommand> commands, Arguments words);

}  // namespace mpiprof

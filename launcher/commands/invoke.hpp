// What stands around any command: its help, and the one place where errors become a message and a status.
#pragma once

#include <cstdio>
#include <functional>

#include "launcher/commands/command.hpp"

namespace mpiprof {

bool asks_for_help(const Command& command, Arguments arguments);

/// `extra` stands between the description and the options.
void print_help(const Command& command, std::FILE* stream, std::string_view extra = {});

/// What `work` returns, or else the status for the error that it throws, which is printed.
int exit_status_of(const Command& command, const std::function<int()>& work);

}  // namespace mpiprof

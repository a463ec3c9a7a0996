// launcher/commands holds the subcommands of mpiprof. Each has its own file, and a line in the table of
// main.cpp. A command's file declares its options and help, passes their values to the other folders, and
// prints what comes back. The work itself is done there, where unit tests can reach it.
#pragma once

#include "launcher/cli/command.hpp"

namespace mpiprof {

Command run_command();
Command exec_command();
Command libs_command();
Command report_command();
Command resolve_command();
Command symbolize_command();
Command annotate_command();
Command loops_command();
Command diff_command();
Command stacks_command();
Command scaling_command();
Command events_command();
Command doctor_command();
Command gather_command();

}  // namespace mpiprof

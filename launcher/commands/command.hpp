// The subcommands of mpiprof. Each has its own file, and a line in the table of main.cpp.
#pragma once

#include <string>
#include <vector>

#include "launcher/cli/options.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

struct Example {
    std::string purpose;
    std::string line;
};

struct Command {
    std::string summary;             ///< one line
    std::vector<std::string> usage;  ///< each without the leading "usage: "
    std::string description;         ///< paragraphs, wrapped when printed
    std::vector<OptionGroup> groups;
    std::vector<Example> examples;
    bool ends_in_program = false;  ///< later words, --help too, are not mpiprof's
    int failure_status = exit_status::unreadable_input;

    /// Gets the words after the command's name, and returns the exit status.
    int (*run)(const Command& self, Arguments arguments) = nullptr;
};

struct NamedCommand {
    std::string_view name;
    Command (*describe)();
};

Command run_command();
Command exec_command();
Command libs_command();
Command report_command();
Command resolve_command();
Command symbolize_command();
Command annotate_command();
Command loops_command();
Command diff_command();
Command events_command();
Command doctor_command();
Command gather_command();

}  // namespace mpiprof

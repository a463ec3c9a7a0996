// launcher/cli is what every command needs and no command owns: parsing options, the terminal, and the help.
// A Command describes itself once. --help, the manual page and the shells' completion are all made from that
// description, so they cannot disagree. Of the resolver, this folder uses only the layout of text.
#pragma once

#include <cstdio>
#include <functional>
#include <span>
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
    bool ends_in_program = false;  ///< the words after the program, even --help, belong to the program
    int failure_status = exit_status::unreadable_input;

    /// Gets the words after the command's name, and returns the exit status.
    int (*run)(const Command& self, Arguments arguments) = nullptr;
};

struct NamedCommand {
    std::string_view name;
    Command (*describe)();
};

/// Runs the command that the first argument names, or else the first command, and returns the exit status.
int dispatch_command(std::span<const NamedCommand> commands, Arguments arguments);

/// What `work` returns, or else the status for the error that it throws. This is the one place where errors
/// become a message and a status.
int exit_status_of(const Command& command, const std::function<int()>& work);

bool asks_for_help(const Command& command, Arguments arguments);

/// `extra` is printed between the description and the options.
void print_help(const Command& command, std::FILE* stream, std::string_view extra = {});

/// The commands' part of the manual page, in roff.
std::string manual_sections(std::span<const NamedCommand> commands);

/// `words` follow "mpiprof", and the last is being typed. Returns one whole word on each line, and none where
/// the name of a file is wanted.
std::string completions(std::span<const NamedCommand> commands, Arguments words);

}  // namespace mpiprof

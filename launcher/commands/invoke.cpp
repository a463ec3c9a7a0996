#include "launcher/commands/invoke.hpp"

#include <algorithm>
#include <cstdio>
#include <exception>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/help.hpp"

namespace mpiprof {

bool asks_for_help(const Command& command, Arguments arguments) {
    const auto is_help = [](const std::string& word) { return word == "--help" || word == "-h"; };
    if (command.ends_in_program) {
        const Arguments rest = arguments.subspan(count_leading_options(command.groups, arguments));
        return !rest.empty() && is_help(rest.front());
    }
    return std::any_of(arguments.begin(), std::ranges::find(arguments, "--"), is_help);
}

void print_help(const Command& command, std::FILE* stream, std::string_view extra) {
    std::fputs(help_text(command, text_style(fileno(stream)).width, extra).c_str(), stream);
}

int exit_status_of(const Command& command, const std::function<int()>& work) {
    try {
        return work();
    } catch (const Error& error) {
        print_problem(error.problem());
        return error.status().value_or(command.failure_status);
    } catch (const std::exception& error) {
        print_problem({.what = error.what()});
        return command.failure_status;
    }
}

}  // namespace mpiprof

// Picks the subcommand.
#include <algorithm>
#include <array>
#include <cstdio>

#include "launcher/commands/command.hpp"
#include "launcher/commands/completion.hpp"
#include "launcher/commands/invoke.hpp"
#include "launcher/commands/manual.hpp"
#include "launcher/job/loader_options.hpp"

namespace mpiprof {
namespace {

/// The first is the default.
constexpr std::array command_table{
    NamedCommand{"run", run_command},           NamedCommand{"exec", exec_command},
    NamedCommand{"libs", libs_command},         NamedCommand{"report", report_command},
    NamedCommand{"resolve", resolve_command},   NamedCommand{"symbolize", symbolize_command},
    NamedCommand{"annotate", annotate_command}, NamedCommand{"loops", loops_command},
    NamedCommand{"diff", diff_command},         NamedCommand{"events", events_command},
    NamedCommand{"doctor", doctor_command},     NamedCommand{"gather", gather_command},
};

std::string command_list() {
    std::string text = "\nCommands (mpiprof COMMAND --help tells more):\n";
    for (const NamedCommand& command : command_table) {
        std::string name{command.name};
        name.resize(11, ' ');
        text += "  " + name + command.describe().summary + '\n';
    }
    return text;
}

/// --manual and --complete serve the installed man page and the shells.
std::optional<std::string> describe_self(Arguments arguments) {
    if (arguments.empty()) return std::nullopt;
    if (arguments.front() == "--version") return "mpiprof " MPIPROF_VERSION "\n";
    if (arguments.front() == "--manual") return manual_page(command_table);
    if (arguments.front() == "--complete") return completions(command_table, arguments.subspan(1));
    return std::nullopt;
}

int dispatch(Arguments arguments) {
    if (const auto answer = describe_self(arguments)) return std::fputs(answer->c_str(), stdout) < 0 ? 1 : 0;
    const std::string_view first = arguments.empty() ? std::string_view{} : arguments.front();
    if (first == "help")
        return dispatch(arguments.size() > 1 ? std::vector<std::string>{arguments[1], "--help"}
                                             : std::vector<std::string>{"--help"});
    const auto* const named = std::ranges::find(command_table, first, &NamedCommand::name);
    const bool is_named = named != command_table.end();
    const Command command = (is_named ? named : command_table.begin())->describe();
    const Arguments own = arguments.subspan(is_named ? 1 : 0);

    if (!arguments.empty() && !asks_for_help(command, own))
        return exit_status_of(command, [&] { return command.run(command, own); });
    print_help(command, arguments.empty() ? stderr : stdout, is_named ? "" : command_list());
    return arguments.empty() ? exit_status::usage : 0;
}

}  // namespace
}  // namespace mpiprof

int main(int argc, char** argv) {
    const std::vector<std::string> arguments{argv + 1, argv + argc};
    mpiprof::hide_env_values({argv + 1, argv + argc});
    return mpiprof::dispatch(arguments);
}

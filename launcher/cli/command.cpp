#include "launcher/cli/command.hpp"

#include <algorithm>
#include <cstdio>
#include <exception>

#include "launcher/cli/terminal.hpp"
#include "resolver/report/layout.hpp"
#include "wrappers/message/out_of_memory.hpp"

namespace mpiprof {
namespace {

std::string option_meaning(const Option& option) {
    return option.help + (option.repeatable ? "; can be repeated" : "");
}

std::string option_help(const Option& option, std::size_t width) {
    constexpr std::size_t column = 25;
    std::string names = "  " + option.spelling();
    const std::string help = option_meaning(option);
    if (names.size() + 2 > column) return names + '\n' + wrap(help, width, std::string(column, ' '), column);
    names.resize(column, ' ');
    return wrap(help, width, names, column);
}

std::string help_text(const Command& command, std::size_t width, std::string_view extra) {
    width = std::min<std::size_t>(width, 100);
    std::string text;
    for (const std::string& line : command.usage)
        text += (text.empty() ? "usage: " : "       ") + line + '\n';
    text += '\n' + wrap(command.description, width);
    text += extra;
    for (const OptionGroup& group : command.groups) {
        text += '\n' + group.title + ":\n";
        for (const Option& option : group.options) text += option_help(option, width);
    }
    text += "\nExamples:\n";
    for (const Example& example : command.examples) {
        text += wrap(example.purpose, width, "  # ", 4) + "  " + example.line + '\n';
    }
    return text;
}

std::string command_list(std::span<const NamedCommand> commands) {
    std::string text = "\nCommands (see mpiprof COMMAND --help):\n";
    for (const NamedCommand& command : commands) {
        std::string name{command.name};
        name.resize(11, ' ');
        text += "  " + name + command.describe().summary + '\n';
    }
    return text;
}

/// A line of text that roff prints unchanged.
std::string roff_line(std::string_view text) {
    std::string line = "\\&";
    for (const char c : text) {
        switch (c) {
            case '\\': line += "\\e"; break;
            case '-': line += "\\-"; break;
            case '\'': line += "\\(aq"; break;
            case '\n': line += "\n.br\n\\&"; break;
            default: line += c;
        }
    }
    return line + '\n';
}

std::string command_section(std::string_view name, const Command& command) {
    std::string text = ".SS mpiprof " + std::string{name} + '\n';
    for (const std::string& usage : command.usage) text += ".B\n" + roff_line(usage) + ".br\n";
    text += ".PP\n" + roff_line(command.description);
    for (const OptionGroup& group : command.groups) {
        for (const Option& option : group.options) {
            text += ".TP\n.B\n" + roff_line(option.spelling()) + roff_line(option_meaning(option));
        }
    }
    for (const Example& example : command.examples) {
        text += ".PP\n" + roff_line("# " + example.purpose) + ".br\n" + roff_line(example.line);
    }
    return text;
}

std::vector<std::string> option_words(const Command& command, Arguments words) {
    const Arguments before = words.first(words.size() - 1);
    if (command.ends_in_program && count_leading_options(command.groups, before) < before.size()) return {};

    const Option* awaiting = before.empty() ? nullptr : find_option(command.groups, before.back());
    if (awaiting != nullptr && !awaiting->value.empty() && before.back().find('=') == std::string::npos) {
        return awaiting->choices;
    }
    if (!words.back().starts_with('-')) return {};
    std::vector<std::string> offered;
    for (const OptionGroup& group : command.groups) {
        for (const Option& option : group.options) {
            const std::string start = "--" + option.name + (option.value.empty() ? "" : "=");
            if (option.value.empty() || !words.back().starts_with(start)) {
                offered.push_back(start);
                continue;
            }
            for (const std::string& choice : option.choices) offered.push_back(start + choice);
        }
    }
    return offered;
}

}  // namespace

int dispatch_command(std::span<const NamedCommand> commands, Arguments arguments) {
    const std::string_view first = arguments.empty() ? std::string_view{} : arguments.front();
    if (first == "help") {
        std::vector<std::string> words{"--help"};
        if (arguments.size() > 1) words.insert(words.begin(), arguments[1]);
        return dispatch_command(commands, words);
    }
    const auto named = std::ranges::find(commands, first, &NamedCommand::name);
    const bool is_named = named != commands.end();
    const Command command = (is_named ? *named : commands.front()).describe();
    const Arguments own = arguments.subspan(is_named ? 1 : 0);

    if (!arguments.empty() && !asks_for_help(command, own))
        return exit_status_of(command, [&] { return command.run(command, own); });
    print_help(command, arguments.empty() ? stderr : stdout, is_named ? "" : command_list(commands));
    return arguments.empty() ? exit_status::usage : 0;
}

bool asks_for_help(const Command& command, Arguments arguments) {
    const auto is_help = [](const std::string& word) { return word == "--help" || word == "-h"; };
    if (command.ends_in_program) {
        const Arguments rest = split_leading_options(command.groups, arguments).rest;
        return !rest.empty() && is_help(rest.front());
    }
    return std::any_of(arguments.begin(), std::ranges::find(arguments, "--"), is_help);
}

void print_help(const Command& command, std::FILE* stream, std::string_view extra) {
    std::fputs(help_text(command, text_style(fileno(stream)).width, extra).c_str(), stream);
}

int exit_status_of(const Command& command, const std::function<int()>& work) {
    try {
        return needing_memory_for("", work);
    } catch (const OutOfMemory& error) {
        print_problem(error.problem());
        return command.failure_status;
    } catch (const Error& error) {
        print_problem(error.problem());
        return error.status().value_or(command.failure_status);
    } catch (const std::exception& error) {
        print_problem({.what = error.what()});
        return command.failure_status;
    }
}

std::string manual_sections(std::span<const NamedCommand> commands) {
    std::string text;
    for (const NamedCommand& command : commands) text += command_section(command.name, command.describe());
    return text;
}

std::string completions(std::span<const NamedCommand> commands, Arguments words) {
    if (words.empty()) return "";
    const auto named = std::ranges::find(commands, words.front(), &NamedCommand::name);
    const bool is_named = named != commands.end() && words.size() > 1;
    std::vector<std::string> offered =
        option_words((is_named ? *named : commands.front()).describe(), words.subspan(is_named ? 1 : 0));
    if (words.size() == 1) {
        for (const NamedCommand& command : commands) offered.emplace_back(command.name);
    }
    std::string text;
    for (const std::string& word : offered) text += word.starts_with(words.back()) ? word + '\n' : "";
    return text;
}

}  // namespace mpiprof

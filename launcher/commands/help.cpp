#include "launcher/commands/help.hpp"

#include <algorithm>

#include "resolver/report/layout.hpp"

namespace mpiprof {
namespace {

std::string option_help(const Option& option, std::size_t width) {
    constexpr std::size_t column = 25;
    std::string names = "  " + option.spelling();
    const std::string help = option.help + (option.repeatable ? "; repeatable" : "");
    if (names.size() + 2 > column) return names + '\n' + wrap(help, width, std::string(column, ' '), column);
    names.resize(column, ' ');
    return wrap(help, width, names, column);
}

}  // namespace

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

}  // namespace mpiprof

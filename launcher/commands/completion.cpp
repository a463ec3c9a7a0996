#include "launcher/commands/completion.hpp"

#include <algorithm>

namespace mpiprof {
namespace {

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

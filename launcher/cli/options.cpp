#include "launcher/cli/options.hpp"

#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include <algorithm>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

namespace po = boost::program_options;

Error unknown_option(std::span<const OptionGroup> groups, const std::string& word) {
    const auto meant = nearest_option(groups, word);
    return usage_error("unknown option " + word,
                       meant ? "did you mean " + *meant + "?" : "--help lists the options");
}

std::vector<po::option> tokenize(std::span<const OptionGroup> groups, Arguments arguments) {
    po::options_description description;
    for (const OptionGroup& group : groups) {
        for (const Option& option : group.options) {
            const std::string names = option.letter != 0 ? option.name + ',' + option.letter : option.name;
            description.add_options()(names.c_str(), new po::untyped_value{option.value.empty()});
        }
    }
    constexpr int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing &
                          ~po::command_line_style::allow_sticky;
    try {
        const std::vector<std::string> words{arguments.begin(), arguments.end()};
        return po::command_line_parser{words}.options(description).style(style).run().options;
    } catch (const po::unknown_option& error) {
        throw unknown_option(groups, error.get_option_name());
    } catch (const po::error& error) {
        throw usage_error(error.what(), "--help shows how to write each option");
    }
}

Error wrong_value(std::string_view name, const std::string& value, std::string remedy) {
    return usage_error("--" + std::string{name} + " cannot be '" + value + "'", std::move(remedy));
}

}  // namespace

std::string Option::spelling() const {
    return (letter != 0 ? std::string{'-', letter, ',', ' '} : "") + "--" + name +
           (value.empty() ? "" : '=' + value);
}

Options::Options(std::span<const OptionGroup> groups, Arguments arguments) {
    for (const po::option& token : tokenize(groups, arguments)) {
        const std::string text = token.value.empty() ? "" : token.value.front();
        const Option* option = find_option(groups, "--" + token.string_key);
        if (option == nullptr) {
            operands_.push_back(text);
        } else if (!option->repeatable && value(option->name).value_or(text) != text) {
            throw usage_error("--" + option->name + " is given twice", "give it once");
        } else {
            given_.emplace_back(option->name, text);
        }
    }
}

std::optional<std::string> Options::value(std::string_view name) const {
    const std::vector<std::string> all = values(name);
    return all.empty() ? std::nullopt : std::optional{all.back()};
}

std::vector<std::string> Options::values(std::string_view name) const {
    std::vector<std::string> found;
    for (const auto& [given, text] : given_) {
        if (given == name) found.push_back(text);
    }
    return found;
}

std::optional<std::uint32_t> Options::number(std::string_view name, std::uint32_t lowest,
                                             std::uint32_t highest) const {
    const auto text = value(name);
    if (!text) return std::nullopt;
    const auto parsed = parse_integer<std::uint32_t>(*text);
    if (parsed && *parsed >= lowest && *parsed <= highest) return parsed;
    const std::string end = highest == UINT32_MAX ? " up" : " to " + std::to_string(highest);
    throw wrong_value(name, *text, "give a whole number from " + std::to_string(lowest) + end);
}

std::optional<std::uint64_t> Options::size(std::string_view name) const {
    const auto text = value(name);
    if (!text) return std::nullopt;
    if (const auto bytes = parse_size(*text); bytes && *bytes > 0) return bytes;
    throw wrong_value(name, *text, "give a size such as 32768, 64K, 200M or 2G");
}

std::optional<std::string> Options::choice(std::string_view name,
                                           const std::vector<std::string>& allowed) const {
    auto text = value(name);
    if (!text || std::ranges::find(allowed, *text) != allowed.end()) return text;
    const auto meant = nearest_word(*text, allowed);
    throw wrong_value(name, *text,
                      (meant ? "did you mean " + *meant + "? " : "") + "choose from " + join(allowed, ", "));
}

const Option* find_option(std::span<const OptionGroup> groups, std::string_view word) {
    const std::string_view name = word.substr(0, word.find('='));
    for (const OptionGroup& group : groups) {
        for (const Option& option : group.options) {
            const bool is_letter = option.letter != 0 && word == std::string{'-', option.letter};
            if (is_letter || name == "--" + option.name) return &option;
        }
    }
    return nullptr;
}

std::optional<std::string> nearest_option(std::span<const OptionGroup> groups, std::string_view word) {
    std::vector<std::string> names;
    for (const OptionGroup& group : groups) {
        for (const Option& option : group.options) names.push_back("--" + option.name);
    }
    return nearest_word(word.substr(0, word.find('=')), names);
}

std::size_t count_leading_options(std::span<const OptionGroup> groups, Arguments arguments) {
    std::size_t count = 0;
    while (count < arguments.size()) {
        const Option* option = find_option(groups, arguments[count]);
        if (option == nullptr) break;
        const bool value_follows = !option->value.empty() && arguments[count].find('=') == std::string::npos;
        count += value_follows ? 2 : 1;
    }
    return std::min(count, arguments.size());
}

SplitArguments split_leading_options(std::span<const OptionGroup> groups, Arguments arguments) {
    const std::size_t count = count_leading_options(groups, arguments);
    return {arguments.first(count), arguments.subspan(count)};
}

Option text_or_json_option() {
    return {"format", "FORMAT", "write text (default) or json", 0, false, {"text", "json"}};
}

bool wants_json(const Options& options) {
    return options.choice("format", text_or_json_option().choices) == "json";
}

}  // namespace mpiprof

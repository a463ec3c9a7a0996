// Declares and parses a command's options. The only user of Boost.Program_options.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mpiprof {

using Arguments = std::span<const std::string>;

struct Option {
    std::string name;   ///< without dashes
    std::string value;  ///< its name in the help, such as "DIR"; empty for a switch
    std::string help;
    char letter = 0;
    bool repeatable = false;
    std::vector<std::string> choices;  ///< what the shell completes its value with

    /// "-o, --output=DIR"
    std::string spelling() const;
};

struct OptionGroup {
    std::string title;
    std::vector<Option> options;
};

/// The options that were given, and the other words.
class Options {
public:
    /// Throws a usage Error for an unknown, repeated or incomplete option. Names are never guessed.
    Options(std::span<const OptionGroup> groups, Arguments arguments);

    bool has(std::string_view name) const { return value(name).has_value(); }
    std::optional<std::string> value(std::string_view name) const;
    std::vector<std::string> values(std::string_view name) const;
    const std::vector<std::string>& operands() const { return operands_; }

    /// These throw a usage Error that shows what is allowed.
    std::optional<std::uint32_t> number(std::string_view name, std::uint32_t lowest = 0,
                                        std::uint32_t highest = UINT32_MAX) const;
    std::optional<std::uint64_t> size(std::string_view name) const;
    std::optional<std::string> choice(std::string_view name, const std::vector<std::string>& allowed) const;

private:
    std::vector<std::pair<std::string, std::string>> given_;
    std::vector<std::string> operands_;
};

/// The option that `word` spells as --name, --name=value or -l; else null.
const Option* find_option(std::span<const OptionGroup> groups, std::string_view word);

/// The option, with its dashes, that `word` is probably a typing mistake for.
std::optional<std::string> nearest_option(std::span<const OptionGroup> groups, std::string_view word);

/// How many of the first arguments are options of `groups` and their values.
std::size_t count_leading_options(std::span<const OptionGroup> groups, Arguments arguments);

struct SplitArguments {
    Arguments own;   ///< the leading options
    Arguments rest;  ///< a launcher's line, or a program
};
SplitArguments split_leading_options(std::span<const OptionGroup> groups, Arguments arguments);

/// --format, for the commands that write only these two.
Option text_or_json_option();
bool wants_json(const Options& options);

}  // namespace mpiprof

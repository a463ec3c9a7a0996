// Fitting text to a terminal: wrapping, shortening and colour.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

struct TextStyle {
    static constexpr std::size_t narrowest = 40;

    std::size_t width = 132;
    bool colour = false;
};

enum class Ink { plain, bold, faint, warning };

std::string paint(std::string_view text, Ink ink, const TextStyle& style);

/// The columns that UTF-8 text takes, at one for each character.
std::size_t text_width(std::string_view text);

/// `text` with its middle replaced by "..." where it is wider than `width`.
std::string elide(std::string_view text, std::size_t width);

/// Shortens a function's name by dropping the least telling parts first:
/// parameters, then template arguments from the innermost out, then the middle.
std::string shorten_name(std::string_view name, std::size_t width);

/// The same for the names of one table. Those that would then read alike keep what tells them apart.
std::vector<std::string> shorten_names(std::span<const std::string> names, std::size_t width);

/// Breaks lines at spaces. The first starts with `lead`, the others with `indent` spaces.
std::string wrap(std::string_view text, std::size_t width, std::string_view lead = {},
                 std::size_t indent = 0);

/// A warning inside a report. Its remedy is not wrapped, so that a command in it can be pasted.
std::string format_warning(const Problem& problem, const TextStyle& style);

}  // namespace mpiprof

// Splitting and joining text, and making outside text safe for a terminal or a shell.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

/// The pieces between separators, empty ones included. They point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string join(std::span<const std::string> pieces, std::string_view separator);

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words);
bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> prefixes);

/// What follows the last slash.
std::string_view base_name(std::string_view path);

/// `text` with control characters, and bytes that are not UTF-8, written as \xNN.
std::string printable(std::string_view text);

/// One word that a shell reads back as `word`; quoted only where needed.
std::string shell_quote(std::string_view word);

/// A command that the user can paste.
std::string shell_line(std::span<const std::string> words);

/// The candidate that `word` is probably a typing mistake for.
std::optional<std::string> nearest_word(std::string_view word, std::span<const std::string> candidates);

}  // namespace mpiprof

#include "wrappers/message/words.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace mpiprof {
namespace {

/// The length of the harmless UTF-8 character that `text` starts with, or 0.
std::size_t printable_length(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
    const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
    char32_t code = lead & (0x7fU >> length);
    for (const char byte : text.substr(1, length - 1)) {
        if ((byte & 0xc0) != 0x80) return 0;
        code = code << 6 | static_cast<char32_t>(byte & 0x3f);
    }
    const char32_t lowest = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;  // 0x80-0x9f are controls
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= lowest && code <= 0x10ffff && !surrogate ? length : 0;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), std::size_t{0});
    for (const char c : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i) {
            const std::size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
            diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
        }
    }
    return row.back();
}

bool needs_no_quotes(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view{"_-+=.,/:@%"}.find(c) != std::string_view::npos;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    pieces.push_back(text);
    return pieces;
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
    std::string text;
    for (const std::string& piece : pieces) {
        if (&piece != pieces.data()) text += separator;
        text += piece;
    }
    return text;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
}

bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); });
}

std::string_view base_name(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

std::string printable(std::string_view text) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string safe;
    while (!text.empty()) {
        const std::size_t length = printable_length(text);
        const auto byte = static_cast<unsigned char>(text.front());
        if (length > 0) {
            safe += text.substr(0, length);
        } else {
            safe += {'\\', 'x', digits[byte >> 4U], digits[byte & 15U]};
        }
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return safe;
}

std::string shell_quote(std::string_view word) {
    if (!word.empty() && std::ranges::all_of(word, needs_no_quotes)) return std::string{word};
    // Only $'...' can spell a control character without sending it to the terminal.
    const bool escaped = printable(word) != word;
    std::string inside;
    for (const char c : word) {
        if (escaped && (c == '\\' || c == '\'')) inside += '\\';
        inside += !escaped && c == '\'' ? "'\\''" : std::string{c};
    }
    return escaped ? "$'" + printable(inside) + "'" : "'" + inside + "'";
}

std::string shell_line(std::span<const std::string> words) {
    std::vector<std::string> quoted;
    for (const std::string& word : words) quoted.push_back(shell_quote(word));
    return join(quoted, " ");
}

std::optional<std::string> nearest_word(std::string_view word, std::span<const std::string> candidates) {
    std::optional<std::string> nearest;
    std::size_t least = word.size() > 3 ? 3 : 2;
    for (const std::string& candidate : candidates) {
        const bool begins_it = word.size() > 3 && candidate.starts_with(word);
        const std::size_t distance = begins_it ? 1 : edit_distance(word, candidate);
        if (distance < least) {
            least = distance;
            nearest = candidate;
        }
    }
    return nearest;
}

}  // namespace mpiprof

#include "resolver/report/layout.hpp"

#include <algorithm>

#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

bool starts_character(char byte) {
    return (byte & 0xc0) != 0x80;
}

/// Where character number `count` starts.
std::size_t character_offset(std::string_view text, std::size_t count) {
    std::size_t offset = 0;
    for (; offset < text.size(); ++offset) {
        if (starts_character(text[offset]) && count-- == 0) break;
    }
    return offset;
}

}  // namespace

std::string paint(std::string_view text, Ink ink, const TextStyle& style) {
    if (!style.colour || ink == Ink::plain || text.empty()) return std::string{text};
    const std::string start = ink == Ink::bold ? "\33[1m" : ink == Ink::faint ? "\33[2m" : "\33[33m";
    return start + std::string{text} + "\33[0m";
}

std::size_t text_width(std::string_view text) {
    return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

std::string elide(std::string_view text, std::size_t width) {
    const std::size_t length = text_width(text);
    if (length <= width) return std::string{text};
    const std::size_t kept = width - std::min<std::size_t>(width, 3);
    const std::size_t head = kept / 3;  // the end of a path or of a qualified name tells more
    return std::string{text.substr(0, character_offset(text, head))} + std::string(width - kept, '.') +
           std::string{text.substr(character_offset(text, length - (kept - head)))};
}

std::string wrap(std::string_view text, std::size_t width, std::string_view lead, std::size_t indent) {
    std::string wrapped;
    std::string line{lead};
    const auto end_line = [&] {
        wrapped += line.erase(line.find_last_not_of(' ') + 1) + '\n';
        line.assign(indent, ' ');
    };
    for (const std::string_view paragraph : split(text, '\n')) {
        bool has_word = false;
        for (const std::string_view word : split(paragraph, ' ')) {
            if (has_word && text_width(line) + text_width(word) > width) end_line();
            (line += word) += ' ';
            has_word = true;
        }
        end_line();
    }
    return wrapped;
}

std::string format_warning(const Problem& problem, const TextStyle& style) {
    const std::string lead = "warning: ";
    const std::string margin(lead.size(), ' ');
    std::string text;
    for (const std::string* part : {&problem.what, &problem.cause}) {
        for (const std::string_view line : split(*part, '\n')) {
            if (!line.empty()) text += wrap(printable(line), style.width, margin, margin.size());
        }
    }
    for (const std::string_view line : split(problem.remedy, '\n')) {
        if (!line.empty()) text += margin + printable(line) + '\n';
    }
    return text.replace(0, lead.size(), paint(lead, Ink::warning, style));
}

}  // namespace mpiprof

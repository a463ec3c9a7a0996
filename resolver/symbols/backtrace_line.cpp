#include "resolver/symbols/backtrace_line.hpp"

#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

std::string_view without_trailing_blanks(std::string_view text) {
    return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// Takes "(+0x1b8190)", "(solve+0x2a)" or "()" from the end of `text`.
bool take_offset(std::string_view& text, BacktraceLine& frame) {
    const std::size_t open = text.rfind('(');
    if (open == nowhere) return false;
    const std::string_view inside = text.substr(open + 1, text.size() - open - 2);
    text = text.substr(0, open);
    if (inside.empty()) return true;

    const std::size_t plus = inside.rfind('+');
    if (plus == nowhere) return false;
    const std::string_view digits = inside.substr(plus + 1);
    const auto offset = parse_integer<std::uint64_t>(digits.substr(digits.starts_with("0x") ? 2 : 0), 16);
    frame.symbol = inside.substr(0, plus);
    frame.offset = offset.value_or(0);
    return offset.has_value();
}

/// A path may hold blanks. It starts at the last word that starts like one, and is else the last word.
std::size_t start_of_path(std::string_view text) {
    const std::size_t tag_end = text.rfind("] ");
    const std::size_t earliest = tag_end == nowhere ? 0 : tag_end + 2;
    for (std::size_t start = text.size(); start-- > earliest;) {
        const std::string_view rest = text.substr(start);
        const bool starts_word = start == 0 || text[start - 1] == ' ' || text[start - 1] == '\t';
        if (starts_word && (rest.starts_with('/') || rest.starts_with("./") || rest.starts_with("../")))
            return start;
    }
    return text.find_last_of(" \t") + 1;
}

std::string_view without_frame_number(std::string_view prefix) {
    const std::string_view rest = prefix.substr(0, prefix.find_last_not_of("0123456789 \t]:") + 1);
    const bool is_numbered = rest.empty() || rest.ends_with('[') || rest.ends_with('#');
    return without_trailing_blanks(is_numbered ? rest.substr(0, rest.size() - 1) : prefix);
}

}  // namespace

std::optional<BacktraceLine> parse_backtrace_line(std::string_view line) {
    const std::size_t open = line.rfind("[0x");
    const std::size_t close = line.find(']', open);
    if (close == nowhere) return std::nullopt;
    const auto address = parse_integer<std::uint64_t>(line.substr(open + 3, close - open - 3), 16);
    if (!address) return std::nullopt;

    // Without an offset the program was not moved when it was loaded.
    BacktraceLine frame{.offset = *address, .runtime_address = *address, .end = close + 1};
    std::string_view text = line.substr(0, open);
    if (text.ends_with(") ")) text.remove_suffix(1);
    if (text.ends_with(')') && !take_offset(text, frame)) return std::nullopt;

    const std::size_t start = start_of_path(text);
    frame.path = text.substr(start);
    frame.process = without_frame_number(text.substr(0, start));
    if (frame.path.empty() || frame.path.ends_with(' ')) return std::nullopt;
    return frame;
}

}  // namespace mpiprof

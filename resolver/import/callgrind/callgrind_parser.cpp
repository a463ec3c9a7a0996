#include "resolver/import/callgrind/callgrind_parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "resolver/bytes/cursor.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

constexpr bool is_blank(char letter) {
    return letter == ' ' || letter == '\t' || letter == '\r';
}

constexpr bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

void skip_blanks(std::string_view& text) {
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
}

std::string_view trimmed(std::string_view text) {
    skip_blanks(text);
    while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
    return text;
}

bool take_letter(std::string_view& text, char letter) {
    if (!text.starts_with(letter)) return false;
    text.remove_prefix(1);
    return true;
}

/// Most numbers have a few decimal digits, and from_chars takes longer to start than to read those.
std::optional<std::uint64_t> take_digits(std::string_view& text) {
    constexpr std::size_t digits_that_always_fit = 19;
    std::uint64_t number = 0;
    std::size_t size = 0;
    for (; size < text.size() && is_digit(text[size]); ++size)
        number = number * 10 + static_cast<std::uint64_t>(text[size] - '0');
    const bool is_hex = size == 1 && text.starts_with("0x");
    if (is_hex || size > digits_that_always_fit) [[unlikely]] {
        const auto [stop, error] = std::from_chars(text.data() + (is_hex ? 2 : 0), text.data() + text.size(),
                                                   number, is_hex ? 16 : 10);
        size = error == std::errc{} ? static_cast<std::size_t>(stop - text.data()) : 0;
    }
    text.remove_prefix(size);
    return size != 0 ? std::optional{number} : std::nullopt;
}

std::string_view take_token(std::string_view& text) {
    const std::string_view word = {text.begin(), std::ranges::find_if(text, is_blank)};
    text.remove_prefix(word.size());
    skip_blanks(text);
    return word;
}

struct NumberedName {
    std::uint64_t number = 0;
    std::string_view name;  ///< empty where another line gives it
};

/// Nothing for a name that is not compressed, such as "(below main)".
std::optional<NumberedName> split_numbered_name(std::string_view text) {
    const auto number = take_letter(text, '(') && !text.starts_with("0x") ? take_digits(text) : std::nullopt;
    if (!number || !take_letter(text, ')')) return std::nullopt;
    return NumberedName{*number, trimmed(text)};
}

}  // namespace

CallgrindParser::CallgrindParser(std::string_view text) : rest_{text} {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (rest_.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
    if (rest_.find('\n') == std::string_view::npos) line_end_ = '\r';
}

[[gnu::flatten]] const CallgrindLine* CallgrindParser::next() {
    if (rest_.empty()) return nullptr;
    ++line_number_;
    if (!take_plain_costs()) parse_line();
    return &line_;
}

/// Four lines in five are like "+5 * 12": short decimal numbers, one space apart. This reads them in one
/// pass, and leaves every other line, and every error, to parse_line.
bool CallgrindParser::take_plain_costs() {
    constexpr std::size_t most_digits = 18;
    const std::string_view text = rest_;
    std::size_t at = 0;
    const auto peek = [&] { return at < text.size() ? text[at] : '\0'; };
    const auto read_digits = [&](std::uint64_t& number) {
        const std::size_t start = at;
        for (number = 0; is_digit(peek()); ++at)
            number = number * 10 + static_cast<std::uint64_t>(text[at] - '0');
        return at != start && at - start <= most_digits;
    };

    line_.position = {};
    for (const Column column : columns_) {
        const char mark = peek();
        const bool is_relative = mark == '+' || mark == '-' || mark == '*';
        if (is_relative) ++at;
        std::uint64_t number = 0;
        if ((mark != '*' && !read_digits(number)) || peek() != ' ') return false;
        ++at;
        set_position(column, (is_relative ? last_in(column) : 0) + (mark == '-' ? -number : number));
    }
    line_.costs.clear();
    for (std::uint64_t cost = 0;; ++at) {
        if (!read_digits(cost)) return false;
        line_.costs.push_back(static_cast<std::int64_t>(cost));
        if (peek() != ' ') break;
    }
    if (peek() != line_end_) return false;
    line_.text = text.substr(0, at);
    rest_.remove_prefix(at + 1);
    end_cost_line();
    return true;
}

// Inlined whole, the small steps cost half as much.
[[gnu::flatten, gnu::noinline]] void CallgrindParser::parse_line() {
    const std::size_t end = std::min(rest_.find(line_end_), rest_.size());
    const std::string_view text = trimmed(rest_.substr(0, end));
    lacks_newline_ = end == rest_.size();
    rest_.remove_prefix(lacks_newline_ ? rest_.size() : end + 1);

    line_.kind = CallgrindLine::Kind::other;
    line_.text = text;
    if (text.empty() || text.front() == '#') return;
    if (const char first = text.front(); is_digit(first) || first == '+' || first == '-' || first == '*') {
        parse_costs(text);
    } else {
        parse_keyed(text);
    }
}

void CallgrindParser::fail(std::string_view reason) const {
    if (lacks_newline_) throw MalformedInput{fmt::format("it ends within line {}", line_number_)};
    throw MalformedInput{fmt::format("line {} {}", line_number_, reason)};
}

void CallgrindParser::parse_costs(std::string_view fields) {
    take_position(fields);
    end_cost_line();
    line_.costs.clear();
    while (!fields.empty()) {
        // cachegrind writes "." for 0, and profilers of memory write costs with a sign.
        if (take_letter(fields, '.') || take_letter(fields, '*')) {
            line_.costs.push_back(0);
            skip_blanks(fields);
            continue;
        }
        const bool negative = !take_letter(fields, '+') && take_letter(fields, '-');
        const std::uint64_t amount = take_number(fields);
        if (amount > INT64_MAX) fail("has a cost of more than 63 bits");
        line_.costs.push_back(negative ? -static_cast<std::int64_t>(amount)
                                       : static_cast<std::int64_t>(amount));
    }
}

void CallgrindParser::end_cost_line() {
    line_.kind = std::exchange(in_call_, false) ? CallgrindLine::Kind::call_cost : CallgrindLine::Kind::cost;
    last_address_ = line_.position.address.value_or(0);
    last_line_ = line_.position.line;
}

void CallgrindParser::parse_keyed(std::string_view text) {
    const auto ends_key = [](char letter) { return letter == '=' || letter == ':'; };
    const auto key_size = static_cast<std::size_t>(std::ranges::find_if(text, ends_key) - text.begin());
    if (key_size == text.size()) fail("is neither a cost nor a name nor a header");
    line_.key = trimmed(text.substr(0, key_size));
    line_.value = trimmed(text.substr(key_size + 1));

    if (text[key_size] == ':') {
        line_.kind = CallgrindLine::Kind::header;
        if (line_.key == "positions") set_columns(line_.value);
    } else if (Names* const names = names_for(line_.key)) {
        line_.kind = CallgrindLine::Kind::name;
        line_.value = expand_name(*names, line_.value);
    } else if (line_.key == "calls" || line_.key == "jump" || line_.key == "jcnd") {
        in_call_ = line_.key == "calls";
        line_.kind = in_call_ ? CallgrindLine::Kind::call : CallgrindLine::Kind::jump;
        parse_target(line_.value);
    }
}

/// A target counts from the last cost line, and the next cost line does too.
void CallgrindParser::parse_target(std::string_view fields) {
    const char* const start = fields.data();
    line_.value = take_token(fields);
    if (line_.key == "jcnd" && line_.value.find('/') == std::string_view::npos) {
        const std::string_view second = take_token(fields);
        line_.value = {start, second.data() + second.size()};
    }
    line_.position = {};
    if (!fields.empty()) take_position(fields);
}

void CallgrindParser::set_columns(std::string_view names) {
    columns_.clear();
    last_address_ = last_line_ = 0;
    for (const std::string_view name : callgrind_words(names)) {
        columns_.push_back(name == "instr" ? Column::address : name == "line" ? Column::line : Column::other);
    }
    if (columns_.empty()) fail("names no positions");
}

CallgrindParser::Names* CallgrindParser::names_for(std::string_view key) {
    if (key.size() == 3 && (key.front() == 'c' || key.front() == 'j')) key.remove_prefix(1);
    if (key == "fn") return &functions_;
    if (key == "fl" || key == "fi" || key == "fe") return &files_;
    return key == "ob" ? &objects_ : nullptr;
}

std::string_view& CallgrindParser::Names::operator[](std::uint64_t number) {
    constexpr std::uint64_t first_large_number = 1 << 20;
    if (number >= first_large_number) return by_large_number[number];
    if (number >= by_small_number.size()) by_small_number.resize(number + 1);
    return by_small_number[number];
}

std::string_view CallgrindParser::expand_name(Names& names, std::string_view text) {
    const std::optional<NumberedName> numbered = split_numbered_name(text);
    if (!numbered) return text;
    if (!numbered->name.empty()) return names[numbered->number] = numbered->name;
    if (const std::string_view known = names[numbered->number]; !known.empty()) return known;

    // Old valgrinds use some numbers before they name them, and never name others.
    if (!std::exchange(knows_later_names_, true)) learn_later_names();
    std::string_view& known = names[numbered->number];
    if (known.empty()) known = &names == &functions_ ? text : "???";
    return known;
}

[[gnu::cold, gnu::noinline]] void CallgrindParser::learn_later_names() {
    for (std::string_view text = rest_; !text.empty();) {
        const std::string_view line = text.substr(0, text.find(line_end_));
        text.remove_prefix(std::min(text.size(), line.size() + 1));
        const std::size_t equals = line.find('=');
        Names* const names =
            equals != std::string_view::npos ? names_for(trimmed(line.substr(0, equals))) : nullptr;
        const auto numbered =
            names != nullptr ? split_numbered_name(trimmed(line.substr(equals + 1))) : std::nullopt;
        if (numbered && (*names)[numbered->number].empty()) (*names)[numbered->number] = numbered->name;
    }
}

void CallgrindParser::take_position(std::string_view& fields) {
    line_.position = {};
    for (const Column column : columns_) {
        std::uint64_t number = last_in(column);
        if (take_letter(fields, '*')) {
            skip_blanks(fields);
        } else if (take_letter(fields, '+')) {
            number += take_number(fields);
        } else if (take_letter(fields, '-')) {
            number -= take_number(fields);
        } else {
            number = take_number(fields);
        }
        set_position(column, number);
    }
}

void CallgrindParser::set_position(Column column, std::uint64_t number) {
    if (column == Column::address) line_.position.address = number;
    if (column == Column::line) line_.position.line = number;
}

std::uint64_t CallgrindParser::take_number(std::string_view& fields) const {
    const std::optional<std::uint64_t> number = take_digits(fields);
    if (!number || (!fields.empty() && !is_blank(fields.front())))
        fail("lacks a whole number where one belongs");
    skip_blanks(fields);
    return *number;
}

std::vector<std::string_view> callgrind_words(std::string_view value) {
    std::vector<std::string_view> words;
    for (skip_blanks(value); !value.empty();) words.push_back(take_token(value));
    return words;
}

std::string_view without_call_context(std::string_view name) {
    constexpr std::string_view before_quotation = " <([,&+:";
    constexpr std::string_view after_quotation = " >()],:";
    for (std::size_t at = name.find('\'', 1); at < name.size(); at = name.find('\'', at + 1)) {
        const std::string_view context = name.substr(at + 1);
        if (context.empty() || before_quotation.find(name[at - 1]) != std::string_view::npos) continue;
        if (after_quotation.find(context.front()) == std::string_view::npos ||
            context.starts_with("(below main)") || context.starts_with("(anonymous namespace)"))
            return name.substr(0, at);
    }
    return name;
}

std::optional<std::uint64_t> address_in_function_name(std::string_view name) {
    if (!name.starts_with("0x")) return std::nullopt;
    name.remove_prefix(2);
    return parse_integer<std::uint64_t>(name.substr(0, name.find_first_of("' ")), 16);
}

}  // namespace mpiprof

#include "wrappers/message/numbers.hpp"

#include <fmt/format.h>

#include <cctype>
#include <cmath>
#include <initializer_list>

namespace mpiprof {
namespace {

/// Three significant digits in the largest unit that leaves a value of at least 1.
std::string scaled(double value, double step, std::initializer_list<std::string_view> units) {
    const std::string_view* unit = units.begin();
    for (; std::abs(value) >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
    const double size = std::abs(value);
    const int decimals = unit == units.begin() || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    return fmt::format("{:.{}f}{}", value, decimals, *unit);
}

}  // namespace

std::optional<std::uint64_t> parse_size(std::string_view text) {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    const auto count = parse_integer<std::uint64_t>(digits);
    if (!count) return std::nullopt;
    std::string unit;
    for (const char c : text.substr(digits.size())) unit += static_cast<char>(std::toupper(c));
    unsigned shift = 0;
    for (const std::string prefix : {"", "K", "M", "G", "T"}) {
        if (unit == prefix || unit == prefix + "B" || (shift > 0 && unit == prefix + "IB")) {
            return *count > (UINT64_MAX >> shift) ? std::nullopt : std::optional{*count << shift};
        }
        shift += 10;
    }
    return std::nullopt;
}

std::string format_size(std::uint64_t bytes) {
    return scaled(static_cast<double>(bytes), 1024, {" B", " KiB", " MiB", " GiB", " TiB"});
}

std::string format_duration(std::int64_t nanoseconds) {
    if (nanoseconds == 0) return "0";
    return scaled(static_cast<double>(nanoseconds), 1000, {" ns", " us", " ms", " s"});
}

std::string format_count(std::int64_t count) {
    std::string text = std::to_string(count);
    const std::size_t sign = count < 0 ? 1 : 0;
    for (std::size_t end = text.size(); end > 3 + sign; end -= 3) text.insert(end - 3, 1, ',');
    return text;
}

std::string format_rounded(double count) {
    return scaled(count, 1000, {"", "k", "M", "G", "T", "P"});
}

std::string format_percent(double part, double whole) {
    return fmt::format("{:.1f}%", whole == 0 ? 0 : 100 * part / whole);
}

std::string format_hex(std::uint64_t value) {
    return fmt::format("{:#x}", value);
}

std::string count_of(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", format_count(static_cast<std::int64_t>(count)), noun,
                       count == 1 ? "" : "s");
}

}  // namespace mpiprof

// Numbers, sizes and durations as users type and read them.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mpiprof {

/// The number that all of `text` spells, if it fits.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
    Integer value{};
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, base);
    if (error != std::errc{} || stop != end) return std::nullopt;
    return value;
}

/// Bytes from "4096", "64K", "1G" or "2GiB". Each unit is 1024 times the one before.
std::optional<std::uint64_t> parse_size(std::string_view text);

std::string format_size(std::uint64_t bytes);           ///< "1.5 MiB"
std::string format_duration(std::int64_t nanoseconds);  ///< "2.03 s", "310 ms"
std::string format_count(std::int64_t count);           ///< "1,616"
std::string format_rounded(double count);               ///< "950", "12.3k", "4.56G"
std::string format_percent(double part, double whole);  ///< "12.5%"
std::string format_hex(std::uint64_t value);            ///< "0x1b8190"

/// "1 rank", "4 ranks": for nouns whose plural ends in s.
std::string count_of(std::uint64_t count, std::string_view noun);

}  // namespace mpiprof

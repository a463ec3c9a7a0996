#include "wrappers/rundir/base64.hpp"

#include <array>
#include <cstdint>

namespace mpiprof {
namespace {

constexpr std::string_view base64_digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr std::uint8_t no_digit = 64;

constexpr auto digit_values = [] {
    std::array<std::uint8_t, 256> values{};
    values.fill(no_digit);
    for (std::uint8_t i = 0; i < no_digit; ++i) values[static_cast<unsigned char>(base64_digits[i])] = i;
    return values;
}();

}  // namespace

std::string to_base64(std::string_view bytes) {
    std::string text;
    unsigned bits = 0;
    int count = 0;
    for (const char byte : bytes) {
        bits = bits << 8 | static_cast<unsigned char>(byte);
        for (count += 8; count >= 6; count -= 6) text += base64_digits[bits >> (count - 6) & 63];
    }
    if (count > 0) text += base64_digits[bits << (6 - count) & 63];
    return text;
}

std::string from_base64(std::string_view text) {
    std::string bytes;
    unsigned bits = 0;
    int count = 0;
    for (const char digit : text) {
        const std::uint8_t value = digit_values[static_cast<unsigned char>(digit)];
        if (value == no_digit) return {};
        bits = bits << 6 | value;
        for (count += 6; count >= 8; count -= 8) bytes += static_cast<char>(bits >> (count - 8));
    }
    return bytes;
}

}  // namespace mpiprof

// Text without a heap and without exceptions.
#pragma once

#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace mpiprof {

/// Text in a buffer of its own, always ended by a zero byte. What does not fit is dropped.
template <std::size_t Capacity>
class FixedText {
public:
    FixedText& clear() {
        size_ = 0;
        return add("");
    }

    FixedText& add(std::string_view text) {
        for (const char c : text) {
            if (size_ + 1 < Capacity) bytes_[size_++] = c;
        }
        bytes_[size_] = '\0';
        return *this;
    }

    FixedText& add_number(std::uint64_t number, unsigned base = 10) {
        if (number >= base) add_number(number / base, base);
        return add({&"0123456789abcdef"[number % base], 1});
    }

    const char* c_str() const { return bytes_.data(); }
    std::string_view view() const { return {bytes_.data(), size_}; }

private:
    std::array<char, Capacity> bytes_{};
    std::size_t size_ = 0;
};

using PathText = FixedText<PATH_MAX>;

/// Takes the text up to the first of `separators`, and that separator, off the front of `rest`.
inline std::string_view take_until(std::string_view& rest, std::string_view separators) {
    const std::size_t end = rest.find_first_of(separators);
    const std::string_view piece{rest.data(), end == std::string_view::npos ? rest.size() : end};
    rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
    return piece;
}

/// For text that is known to be digits, in lower case.
inline std::uint64_t value_of_digits(std::string_view digits, unsigned base = 10) {
    std::uint64_t value = 0;
    for (const char c : digits)
        value = value * base + static_cast<unsigned>(c <= '9' ? c - '0' : c - 'a' + 10);
    return value;
}

inline bool lists(std::string_view list, std::string_view separators, std::string_view element) {
    while (!list.empty()) {
        if (take_until(list, separators) == element) return true;
    }
    return false;
}

inline std::string_view file_name_of(std::string_view path) {
    path.remove_prefix(path.rfind('/') + 1);
    return path;
}

}  // namespace mpiprof

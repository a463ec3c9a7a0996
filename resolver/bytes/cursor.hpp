// The one way to read bytes from outside: every step is checked against the end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string_view>
#include <type_traits>

namespace mpiprof {

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes bytes_of(std::string_view text) {
    return std::as_bytes(std::span{text});
}

/// The bytes are not what their format says. The reader that catches it knows what can be saved.
class MalformedInput : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Reads in this machine's byte order. Throws MalformedInput rather than pass the end.
class Cursor {
public:
    explicit Cursor(Bytes bytes) : bytes_{bytes} {}

    std::size_t position() const { return position_; }
    std::size_t remaining() const { return bytes_.size() - position_; }
    bool at_end() const { return remaining() == 0; }

    void seek(std::uint64_t position) {
        if (position > bytes_.size()) fail();
        position_ = position;
    }

    Bytes take(std::uint64_t size) {
        if (size > remaining()) fail();
        position_ += size;
        return bytes_.subspan(position_ - size, size);
    }

    /// `count` items of `size` bytes, where the product may not fit 64 bits.
    Bytes take(std::uint64_t count, std::size_t size) {
        if (size != 0 && count > remaining() / size) fail();
        return take(count * size);
    }

    void skip(std::uint64_t size) { take(size); }

    template <class Value>
    requires std::is_trivially_copyable_v<Value> Value read() {
        Value result;
        std::memcpy(&result, take(sizeof result).data(), sizeof result);
        return result;
    }

    /// Text up to a zero byte, which is passed too.
    std::string_view c_string() {
        const std::string_view rest = as_text(bytes_.subspan(position_));
        const std::size_t length = rest.find('\0');
        if (length == std::string_view::npos) fail();
        position_ += length + 1;
        return rest.substr(0, length);
    }

    std::uint64_t uleb128() { return leb128(false); }
    std::int64_t sleb128() { return static_cast<std::int64_t>(leb128(true)); }

private:
    // Kept out of line, so that the checks are small enough to be inlined.
    [[noreturn, gnu::cold, gnu::noinline]] static void fail() {
        throw MalformedInput{"a field reaches beyond the end of its data"};
    }

    std::uint64_t leb128(bool has_sign) {
        std::uint64_t result = 0;
        std::uint64_t shift = 0;
        std::uint8_t byte = 0;
        do {
            byte = read<std::uint8_t>();
            if (shift < 64) result |= std::uint64_t{byte & 0x7fU} << shift;
            shift += 7;
        } while ((byte & 0x80U) != 0);
        if (has_sign && shift < 64 && (byte & 0x40U) != 0) result |= ~std::uint64_t{0} << shift;
        return result;
    }

    Bytes bytes_;
    std::size_t position_ = 0;
};

}  // namespace mpiprof

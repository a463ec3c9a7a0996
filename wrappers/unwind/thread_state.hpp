// What an unwinder reads: a thread's registers, and the memory that it sees.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

namespace mpiprof {

/// An address, or what a register holds.
using Word = std::uint64_t;

using Bytes = std::span<const std::byte>;

/// DWARF's numbers for the registers that make up a frame.
namespace x86_64_register {
inline constexpr std::uint8_t frame_pointer = 6;
inline constexpr std::uint8_t stack_pointer = 7;
inline constexpr std::uint8_t instruction = 16;
}  // namespace x86_64_register

namespace aarch64_register {
inline constexpr std::uint8_t frame_pointer = 29;
inline constexpr std::uint8_t link = 30;
inline constexpr std::uint8_t stack_pointer = 31;
inline constexpr std::uint8_t instruction = 32;
inline constexpr std::uint8_t vector_granules = 46;  ///< the size of SVE's vectors, in words
}  // namespace aarch64_register

/// By DWARF number. Each may be unknown.
class Registers {
public:
    std::optional<Word> get(std::uint64_t number) const {
        if (number >= values_.size() || (known_ >> number & 1U) == 0) return std::nullopt;
        return values_[number];
    }

    /// The register's value plus an offset.
    std::optional<Word> get(std::uint64_t number, std::int64_t offset) const {
        const std::optional<Word> base = get(number);
        return base ? std::optional{*base + static_cast<Word>(offset)} : std::nullopt;
    }

    void set(std::size_t number, std::optional<Word> word) {
        const std::uint64_t bit = std::uint64_t{1} << number;
        known_ = word ? known_ | bit : known_ & ~bit;
        values_[number] = word.value_or(0);
    }

private:
    std::array<Word, aarch64_register::vector_granules + 1> values_{};
    std::uint64_t known_ = 0;
};

/// A window of memory that is at hand, such as the copy of a stack. A derived class can fetch the rest.
class ThreadMemory {
public:
    constexpr ThreadMemory(Word start, Bytes window) : start_{start}, window_{window} {}

    Word start() const { return start_; }
    Bytes window() const { return window_; }

    /// Fewer bytes where the memory ends before. They stay valid until the walk ends.
    Bytes bytes_at(Word address, std::size_t size) const {
        const std::uint64_t offset = address - start_;
        if (offset <= window_.size() && window_.size() - offset >= size) return window_.subspan(offset, size);
        return fetch(address, size);
    }

    template <class Value = Word>
    std::optional<Value> read(Word address) const {
        const Bytes bytes = bytes_at(address, sizeof(Value));
        if (bytes.size() != sizeof(Value)) return std::nullopt;
        Value result;
        std::memcpy(&result, bytes.data(), sizeof result);
        return result;
    }

protected:
    ~ThreadMemory() = default;

    void move_window(Word start, Bytes window) {
        start_ = start;
        window_ = window;
    }

    /// For bytes that the window does not hold, or not all of.
    virtual Bytes fetch(Word address, std::size_t size) const {
        const Bytes rest = window_.subspan(std::min<std::uint64_t>(address - start_, window_.size()));
        return rest.first(std::min(size, rest.size()));
    }

private:
    Word start_;
    Bytes window_;
};

/// Nothing but the window.
class CopiedMemory final : public ThreadMemory {
public:
    using ThreadMemory::ThreadMemory;
};

/// Reads in this machine's byte order. Where a throw is impossible, as in a signal handler, this takes the
/// place of a Cursor: a read beyond the end gives zeros, and the caller asks afterwards whether one failed.
class FieldReader {
public:
    explicit FieldReader(Bytes bytes) : bytes_{bytes} {}

    bool failed() const { return failed_; }
    std::size_t position() const { return position_; }
    bool at_end() const { return position_ == bytes_.size(); }

    void fail() {
        failed_ = true;
        position_ = bytes_.size();
    }

    void seek(std::uint64_t position) {
        if (failed_ || position > bytes_.size()) return fail();
        position_ = position;
    }

    Bytes take(std::uint64_t size) {
        if (size > bytes_.size() - position_) {
            fail();
            return {};
        }
        position_ += size;
        return bytes_.subspan(position_ - size, size);
    }

    Bytes take_rest() { return take(bytes_.size() - position_); }

    template <class Value>
    Value read() {
        Value result{};
        const Bytes bytes = take(sizeof result);
        if (!bytes.empty()) std::memcpy(&result, bytes.data(), sizeof result);
        return result;
    }

    std::uint8_t byte() { return read<std::uint8_t>(); }

    /// Text up to a zero byte, which is passed too.
    std::string_view c_string() {
        const std::size_t first = position_;
        std::size_t length = 0;
        while (byte() != 0) ++length;
        return {reinterpret_cast<const char*>(bytes_.data() + first), length};
    }

    std::uint64_t uleb128() { return leb128(false); }
    std::int64_t sleb128() { return static_cast<std::int64_t>(leb128(true)); }

private:
    std::uint64_t leb128(bool has_sign) {
        std::uint64_t result = 0;
        for (std::uint64_t shift = 0;; shift += 7) {
            const std::uint64_t part = byte();
            if (shift < 64) result |= (part & 0x7f) << shift;
            if (part >= 0x80) continue;
            const bool is_negative = has_sign && part >= 0x40 && shift < 57;
            return is_negative ? result | ~std::uint64_t{0} << (shift + 7) : result;
        }
    }

    Bytes bytes_;
    std::size_t position_ = 0;
    bool failed_ = false;
};

}  // namespace mpiprof

// The registers and stack memory of a thread, as far as a sample tells them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "resolver/bytes/cursor.hpp"

namespace mpiprof {

/// DWARF's numbers for the registers that make up a frame.
namespace x86_64_register {
inline constexpr std::size_t frame_pointer = 6;
inline constexpr std::size_t stack_pointer = 7;
inline constexpr std::size_t instruction = 16;
}  // namespace x86_64_register

namespace aarch64_register {
inline constexpr std::size_t frame_pointer = 29;
inline constexpr std::size_t link = 30;
inline constexpr std::size_t stack_pointer = 31;
inline constexpr std::size_t instruction = 32;
}  // namespace aarch64_register

using Word = std::uint64_t;

class Registers {
public:
    std::optional<Word> get(std::uint64_t number) const {
        if (number >= values_.size() || (known_ >> number & 1U) == 0) return std::nullopt;
        return values_[number];
    }

    void set(std::size_t number, std::optional<Word> word) {
        const std::uint64_t bit = std::uint64_t{1} << number;
        known_ = word ? known_ | bit : known_ & ~bit;
        values_[number] = word.value_or(0);
    }

private:
    std::array<Word, 33> values_{};
    std::uint64_t known_ = 0;
};

/// The copied part of a stack.
struct StackMemory {
    Word start = 0;
    Bytes bytes;

    std::optional<Word> read(Word address) const {
        const std::uint64_t offset = address - start;
        if (offset > bytes.size() || bytes.size() - offset < sizeof(Word)) return std::nullopt;
        return Cursor{bytes.subspan(offset)}.read<Word>();
    }
};

}  // namespace mpiprof

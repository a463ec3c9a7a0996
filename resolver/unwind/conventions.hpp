// A thread's registers and stack, and what an architecture's calling convention tells about a frame where the
// code has no call-frame rules. That uses the few fixed byte sequences that compilers, linkers and kernels
// emit.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "resolver/bytes/cursor.hpp"
#include "resolver/elf/call_frames.hpp"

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

/// A place within a function, a section or a segment.
struct CodePosition {
    Bytes code;
    std::size_t offset = 0;  ///< at most the size of `code`

    Bytes before() const { return code.first(offset); }
    Bytes after() const { return code.subspan(offset); }
};

struct Conventions {
    std::size_t stack_pointer;
    std::size_t frame_pointer;
    std::size_t instruction;
    std::optional<std::size_t> link;  ///< the register in which a call leaves the return address

    /// The sizes, in bits, that addresses may have. The bits above may hold a signature.
    std::span<const unsigned> address_widths;

    bool (*ends_with_call)(Bytes code);

    /// For a function that has not touched the stack yet.
    FrameRules (*entry_rules)();

    /// Where `code` begins with the kernel's way back from a signal handler.
    std::optional<FrameRules> (*signal_return_rules)(Bytes code);

    /// For a position in a section of PLT stubs.
    FrameRules (*stub_rules)(CodePosition position);

    /// For a position in a function, behind a prologue that sets up the frame pointer.
    std::optional<FrameRules> (*frame_pointer_rules)(CodePosition position);

    /// Whether these rules show a frame that the chain of frame pointers does not pass through.
    bool (*omits_frame_pointer)(const FrameRules& rules);
};

extern const Conventions x86_64_conventions;
extern const Conventions aarch64_conventions;

/// Null where stacks cannot be unwound.
inline const Conventions* conventions_of(Architecture architecture) {
    if (architecture == Architecture::x86_64) return &x86_64_conventions;
    return architecture == Architecture::aarch64 ? &aarch64_conventions : nullptr;
}

}  // namespace mpiprof

// One step outwards: from a frame's registers to those of its caller.
//
// A step turns `registers` into the caller's, and gives the return address as it was stored. It gives nothing
// where that needs a register or memory that is not known.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "wrappers/unwind/frame_entries.hpp"

namespace mpiprof {

/// Evaluates a DWARF expression of the call-frame rules, as PLTs, signal frames and realigned stacks have
/// them. `first` is on the stack at the start. Gives nothing where the expression is damaged, or needs a
/// register or memory that is not known.
std::optional<Word> evaluate_expression(Bytes expression, const Registers& registers,
                                        const ThreadMemory& memory, std::optional<Word> first = std::nullopt);

std::optional<Word> take_step(const FrameRules& rules, std::size_t stack_pointer, Registers& registers,
                              const ThreadMemory& memory);

/// The rules of nearly all frames, small enough for a cache: the frame address is a register plus an offset,
/// and registers are saved in slots near it.
class PlainStep {
public:
    /// Nothing for other rules.
    static std::optional<PlainStep> of(const FrameRules& rules, std::size_t stack_pointer);

    std::optional<Word> take(Registers& registers, const ThreadMemory& memory) const;

private:
    std::int32_t offset_ = 0;
    std::uint32_t saved_ = 0;               ///< a bit for each register
    std::array<std::int16_t, 12> slots_{};  ///< of those registers, in words from the frame address
    std::uint8_t base_register_ = 0;
    std::uint8_t stack_pointer_ = 0;
    std::uint8_t return_register_ = 0;
};

}  // namespace mpiprof

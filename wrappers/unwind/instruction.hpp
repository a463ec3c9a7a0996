// As much of a machine instruction as it takes to follow a function to its return: where it leads, and what
// it does to the stack and to the registers that may point there. The resolver's disassemblers are too large
// to enter the program.
#pragma once

#include <array>
#include <cstdint>

#include "wrappers/unwind/thread_state.hpp"

namespace mpiprof {

/// Registers have their DWARF numbers.
struct RegisterEffect {
    enum class Kind : std::uint8_t {
        none,
        add,     ///< subject = base + offset
        load,    ///< subject = memory[base + offset]
        store,   ///< memory[base + offset] = subject
        mask,    ///< subject = base & offset
        forget,  ///< subject gets a value that is not followed
    };

    Kind kind = Kind::none;
    std::uint8_t subject = 0;
    std::uint8_t base = 0;
    std::int64_t offset = 0;
};

enum class ControlFlow : std::uint8_t {
    stops,  ///< a trap, or bytes that are not understood
    goes_on,
    branches,  ///< to `target`, or goes on
    jumps,     ///< to `target`
    calls,     ///< `target`; 0 where that is computed
    returns,
    jumps_through_got,  ///< to another function; on x86-64 `slot` holds its address
    jumps_anywhere,     ///< to a case of a switch, or to another function
};

struct BareInstruction {
    std::size_t length = 0;
    ControlFlow flow = ControlFlow::stops;
    Word target = 0;
    Word slot = 0;                            ///< of a call or jump through the GOT
    std::array<RegisterEffect, 3> effects{};  ///< in their order
};

inline constexpr std::size_t longest_instruction = 15;

BareInstruction x86_64_instruction(Bytes code, Word address);
BareInstruction aarch64_instruction(Bytes code, Word address);

namespace aarch64 {

/// The bits that identify an instruction, whatever its operands.
struct Pattern {
    std::uint32_t bits;
    std::uint32_t mask = 0xffffffff;

    bool matches(std::uint32_t word) const { return (word & mask) == bits; }
};

inline constexpr Pattern bl{0x94000000, 0xfc000000};
inline constexpr Pattern blr{0xd63f0000, 0xfefff000};  // and its authenticating forms

}  // namespace aarch64
}  // namespace mpiprof

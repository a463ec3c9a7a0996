// This folder decodes x86-64 and AArch64 machine code, and is the only user of Zydis and Capstone. It has
// three views of an instruction: `Instruction` for comparing two builds, `Disassembly` for a person to read,
// and `Operation` with `Dataflow` (operations.hpp) for what it does. loop_flow.hpp follows that through a
// loop.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "resolver/bytes/cursor.hpp"
#include "resolver/model/address.hpp"

namespace mpiprof {

struct Instruction {
    enum class Kind : std::uint8_t {
        plain,    ///< also bytes that cannot be decoded
        padding,  ///< a no-op
        page,     ///< AArch64's adrp: the instructions that use its result have the target
        jump,     ///< to `target`, with or without a condition
        call,
        data,  ///< takes the address `target`, or accesses the memory there
    };

    std::uint64_t address = 0;
    std::uint64_t target = 0;

    /// A hash of all but the target. The forms that a linker may turn into each other hash alike: short and
    /// long jumps, direct calls and those through memory, taking an address and loading one.
    std::uint64_t form = 0;

    std::uint16_t access_size =
        0;  ///< the bytes read or written at `target`; 0 where only its address counts
    std::uint8_t size = 0;
    Kind kind = Kind::plain;

    bool has_target() const { return kind == Kind::jump || kind == Kind::call || kind == Kind::data; }
};

bool can_decode(Architecture architecture);

/// Covers all of `code`, which lies at `address`. Empty for an architecture that cannot be decoded.
std::vector<Instruction> decode_function(Architecture architecture, Bytes code, std::uint64_t address);

/// Folds `word` into a hash whose order matters.
constexpr std::uint64_t fold_hash(std::uint64_t hash, std::uint64_t word) {
    hash = (hash ^ word ^ 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 29) * 0x94d049bb133111eb;
    return hash ^ hash >> 32;
}

std::uint64_t fold_hash(std::uint64_t hash, Bytes bytes);

/// Where the parts of one x86-64 instruction lie.
struct X86Encoding {
    std::uint8_t size = 0;
    bool is_nop = false;
    std::uint8_t branch_size = 0;   ///< of the distance that ends a direct jump or call, else 0
    std::uint8_t displacement = 0;  ///< the offset of a RIP-relative displacement, else 0
    std::uint16_t access_size = 0;  ///< of the RIP-relative operand
};

std::optional<X86Encoding> read_x86_64_encoding(Bytes code);

struct Disassembly {
    std::string text;  ///< "ud2", "mrs x0, cntfrq_el0"; Intel syntax on x86-64
    std::size_t size = 0;
    std::string isa_set;  ///< Zydis's name for the extension, such as "AVX512F_512"; empty with Capstone
};

/// The instruction that `code` begins with, if the decoder knows it.
std::optional<Disassembly> disassemble(Architecture architecture, Bytes code, std::uint64_t address);

}  // namespace mpiprof

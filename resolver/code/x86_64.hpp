// x86-64, and the little that it asks of a decoder. Zydis answers where the build found it, else Capstone.
#pragma once

#include "resolver/code/disassemble.hpp"
#include "resolver/code/instructions.hpp"

namespace mpiprof {

std::vector<Instruction> decode_x86_64(Bytes code, std::uint64_t address);

/// Where the parts of one instruction lie.
struct X86Encoding {
    std::uint8_t size = 0;
    bool is_nop = false;
    std::uint8_t branch_size = 0;   ///< of the distance that ends a direct jump or call, else 0
    std::uint8_t displacement = 0;  ///< the offset of a RIP-relative displacement, else 0
    std::uint16_t access_size = 0;  ///< of the RIP-relative operand
};

std::optional<X86Encoding> read_x86_64_encoding(Bytes code);
std::optional<Disassembly> disassemble_x86_64(Bytes code, std::uint64_t address);

}  // namespace mpiprof

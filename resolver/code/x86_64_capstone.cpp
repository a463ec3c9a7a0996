#ifndef MPIPROF_HAS_ZYDIS

#include <capstone.h>

#include <algorithm>

#include "resolver/code/decoders.hpp"

namespace mpiprof {
namespace {

CapstoneDecoder& x86_64_decoder() {
    thread_local CapstoneDecoder decoder{Architecture::x86_64};
    return decoder;
}

/// Capstone misreports where some displacements lie, so look for the value behind a RIP-relative ModRM byte.
std::uint8_t displacement_offset(const cs_insn& instruction, std::int64_t displacement) {
    const auto wanted = static_cast<std::int32_t>(displacement);
    for (std::uint8_t offset = 2; offset + sizeof wanted <= instruction.size; ++offset) {
        const bool follows_modrm = (instruction.bytes[offset - 1] & 0xc7) == 0x05;
        if (follows_modrm && std::memcmp(&instruction.bytes[offset], &wanted, sizeof wanted) == 0)
            return offset;
    }
    return 0;
}

/// Capstone 4 takes the operand of a scalar comparison for a whole vector.
std::uint16_t access_size_of(const cs_insn& instruction, const cs_x86_op& operand) {
    switch (instruction.id) {
        case X86_INS_LEA: return 0;
        case X86_INS_COMISS:
        case X86_INS_VCOMISS: return sizeof(float);
        case X86_INS_COMISD:
        case X86_INS_VCOMISD: return sizeof(double);
        default: return operand.size;
    }
}

}  // namespace

std::optional<X86Encoding> read_x86_64_encoding(Bytes code) {
    const cs_insn* instruction = x86_64_decoder().decode(code, 0);
    if (instruction == nullptr) return std::nullopt;
    const cs_detail& detail = *instruction->detail;
    X86Encoding encoding{.size = static_cast<std::uint8_t>(instruction->size),
                         .is_nop = instruction->id == X86_INS_NOP};
    if (std::count(detail.groups, detail.groups + detail.groups_count, X86_GRP_BRANCH_RELATIVE) != 0) {
        encoding.branch_size = encoding.size < 5 ? 1 : 4;
    }
    for (const cs_x86_op& operand : std::span{detail.x86.operands, detail.x86.op_count}) {
        if (operand.type != X86_OP_MEM || operand.mem.base != X86_REG_RIP) continue;
        encoding.displacement = displacement_offset(*instruction, operand.mem.disp);
        encoding.access_size = access_size_of(*instruction, operand);
    }
    return encoding;
}

std::optional<Disassembly> disassemble_x86_64(Bytes code, std::uint64_t address) {
    return x86_64_decoder().disassemble(code, address);
}

}  // namespace mpiprof

#endif

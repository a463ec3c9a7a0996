// The decoders behind instructions.hpp, for the sources of this folder.
#pragma once

#include "resolver/code/instructions.hpp"

struct cs_insn;

namespace mpiprof {

/// The few instructions that hold addresses have fixed bit fields, so this needs no library, and instructions
/// that are newer than any decoder (SVE, SME) can be compared too.
std::vector<Instruction> decode_aarch64(Bytes code, std::uint64_t address);

std::vector<Instruction> decode_x86_64(Bytes code, std::uint64_t address);

/// Zydis does this, and read_x86_64_encoding, where the build found it. Otherwise Capstone does.
std::optional<Disassembly> disassemble_x86_64(Bytes code, std::uint64_t address);

/// Owns a Capstone handle, which serves one thread.
class CapstoneDecoder {
public:
    /// For x86-64 or AArch64.
    explicit CapstoneDecoder(Architecture architecture);
    CapstoneDecoder(const CapstoneDecoder&) = delete;
    CapstoneDecoder& operator=(const CapstoneDecoder&) = delete;
    ~CapstoneDecoder();

    /// Null for what Capstone does not know. The result lasts until the next call.
    const cs_insn* decode(Bytes code, std::uint64_t address);

    std::optional<Disassembly> disassemble(Bytes code, std::uint64_t address);

private:
    std::size_t handle_ = 0;
    cs_insn* instruction_ = nullptr;
};

}  // namespace mpiprof

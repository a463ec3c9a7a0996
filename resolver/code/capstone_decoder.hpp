// Owns a Capstone handle, which serves one thread.
#pragma once

#include "resolver/code/disassemble.hpp"

struct cs_insn;

namespace mpiprof {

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

#include "resolver/code/disassemble.hpp"

#include "resolver/code/capstone_decoder.hpp"
#include "resolver/code/x86_64.hpp"

namespace mpiprof {

std::optional<Disassembly> disassemble(Architecture architecture, Bytes code, std::uint64_t address) {
    if (architecture == Architecture::x86_64) return disassemble_x86_64(code, address);
    if (architecture == Architecture::aarch64)
        return CapstoneDecoder{architecture}.disassemble(code, address);
    return std::nullopt;
}

}  // namespace mpiprof

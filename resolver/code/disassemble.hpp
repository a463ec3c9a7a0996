// One instruction, for a person to read.
#pragma once

#include <optional>
#include <string>

#include "resolver/bytes/cursor.hpp"
#include "resolver/model/address.hpp"

namespace mpiprof {

struct Disassembly {
    std::string text;  ///< "ud2", "mrs x0, cntfrq_el0"; Intel syntax on x86-64
    std::size_t size = 0;
    std::string isa_set;  ///< Zydis's name for the extension, such as "AVX512F_512"; empty with Capstone
};

/// The instruction that `code` begins with, if the decoder knows it.
std::optional<Disassembly> disassemble(Architecture architecture, Bytes code, std::uint64_t address);

}  // namespace mpiprof

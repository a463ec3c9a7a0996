// AArch64. The few instructions that hold addresses have fixed bit fields, so this needs no decoder,
// and instructions newer than any decoder (SVE, SME) compare as they are.
#pragma once

#include "resolver/code/instructions.hpp"

namespace mpiprof {

std::vector<Instruction> decode_aarch64(Bytes code, std::uint64_t address);

}  // namespace mpiprof

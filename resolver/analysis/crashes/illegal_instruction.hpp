// Why a CPU, a kernel or valgrind refused an instruction.
#pragma once

#include <cstdint>

#include "resolver/analysis/crashes/diagnosis.hpp"
#include "resolver/code/instructions.hpp"

namespace mpiprof {

/// `decoded` is empty where no decoder knows the instruction.
Diagnosis diagnose_illegal_instruction(const CrashFacts& crash, const Disassembly& decoded);

/// The faulting instruction of an AArch64 crash.
std::uint32_t aarch64_word(const CrashFacts& crash);

}  // namespace mpiprof

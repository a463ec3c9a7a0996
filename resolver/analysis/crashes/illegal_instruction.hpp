// Why a CPU, a kernel or valgrind refused an instruction, and which extension of the instruction set it
// needs.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "resolver/analysis/crashes/diagnosis.hpp"
#include "resolver/code/instructions.hpp"
#include "wrappers/rundir/cpu_features.hpp"

namespace mpiprof {

/// An optional part of an instruction set.
struct Extension {
    std::string_view name;
    FeatureWord word;
    unsigned bit;

    bool is_in(const CpuFeatures& cpu) const { return (cpu[word] >> bit & 1) != 0; }
};

/// By the decoder's name for the instruction's set. Where the CPU lacks the base of AVX-512, that is the
/// answer for all of its parts.
std::optional<Extension> x86_extension(std::string_view isa_set, const CpuFeatures& cpu);

/// By its encoding, since decoders lag behind the architecture.
std::optional<Extension> aarch64_extension(std::uint32_t instruction, const CpuFeatures& cpu);

/// `decoded` is empty where no decoder knows the instruction.
Diagnosis diagnose_illegal_instruction(const CrashFacts& crash, const Disassembly& decoded);

/// The faulting instruction of an AArch64 crash.
std::uint32_t aarch64_word(const CrashFacts& crash);

}  // namespace mpiprof

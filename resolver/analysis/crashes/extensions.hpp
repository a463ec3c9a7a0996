// Which optional part of an instruction set an instruction belongs to, and whether a CPU has it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "wrappers/rundir/cpu_features.hpp"

namespace mpiprof {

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

}  // namespace mpiprof

// What a CPU offers, as the words in which it says so. A crash record lists them in this order.
#pragma once

#include <array>
#include <cstdint>

namespace mpiprof {

enum FeatureWord {
    // x86-64: leaf and register
    cpuid_1_ecx,
    cpuid_7_ebx,
    cpuid_7_ecx,
    cpuid_7_edx,
    cpuid_7_1_eax,
    cpuid_80000001_ecx,
    // AArch64: from the auxiliary vector
    hwcap,
    hwcap2,
};

using CpuFeatures = std::array<std::uint64_t, hwcap2 + 1>;

}  // namespace mpiprof

#include "resolver/analysis/crashes/extensions.hpp"

namespace mpiprof {
namespace {

struct NamedSet {
    std::string_view prefix;
    Extension extension;
};

constexpr Extension avx512{"AVX-512", cpuid_7_ebx, 16};

/// The first match counts.
constexpr NamedSet x86_sets[] = {
    {"AVX512BW", {"AVX-512 BW", cpuid_7_ebx, 30}},
    {"AVX512CD", {"AVX-512 CD", cpuid_7_ebx, 28}},
    {"AVX512DQ", {"AVX-512 DQ", cpuid_7_ebx, 17}},
    {"AVX512ER", {"AVX-512 ER", cpuid_7_ebx, 27}},
    {"AVX512PF", {"AVX-512 PF", cpuid_7_ebx, 26}},
    {"AVX512_BF16", {"AVX-512 BF16", cpuid_7_1_eax, 5}},
    {"AVX512_BITALG", {"AVX-512 BITALG", cpuid_7_ecx, 12}},
    {"AVX512_FP16", {"AVX-512 FP16", cpuid_7_edx, 23}},
    {"AVX512_GFNI", {"GFNI", cpuid_7_ecx, 8}},
    {"AVX512_IFMA", {"AVX-512 IFMA", cpuid_7_ebx, 21}},
    {"AVX512_VAES", {"VAES", cpuid_7_ecx, 9}},
    {"AVX512_VBMI2", {"AVX-512 VBMI2", cpuid_7_ecx, 6}},
    {"AVX512_VBMI", {"AVX-512 VBMI", cpuid_7_ecx, 1}},
    {"AVX512_VNNI", {"AVX-512 VNNI", cpuid_7_ecx, 11}},
    {"AVX512_VP2INTERSECT", {"AVX-512 VP2INTERSECT", cpuid_7_edx, 8}},
    {"AVX512_VPCLMULQDQ", {"VPCLMULQDQ", cpuid_7_ecx, 10}},
    {"AVX512_VPOPCNTDQ", {"AVX-512 VPOPCNTDQ", cpuid_7_ecx, 14}},
    {"AVX512_4", {"AVX-512 4FMAPS and 4VNNIW", cpuid_7_edx, 3}},
    {"AVX512", avx512},
    {"AVX_VNNI", {"AVX-VNNI", cpuid_7_1_eax, 4}},
    {"AVX_GFNI", {"GFNI", cpuid_7_ecx, 8}},
    {"AVX2", {"AVX2", cpuid_7_ebx, 5}},
    {"AVX", {"AVX", cpuid_1_ecx, 28}},
    {"AMX", {"AMX", cpuid_7_edx, 24}},
    {"ADOX_ADCX", {"ADX", cpuid_7_ebx, 19}},
    {"AES", {"AES-NI", cpuid_1_ecx, 25}},
    {"BMI1", {"BMI1", cpuid_7_ebx, 3}},
    {"BMI2", {"BMI2", cpuid_7_ebx, 8}},
    {"CLFLUSHOPT", {"CLFLUSHOPT", cpuid_7_ebx, 23}},
    {"CLWB", {"CLWB", cpuid_7_ebx, 24}},
    {"F16C", {"F16C", cpuid_1_ecx, 29}},
    {"FMA4", {"FMA4", cpuid_80000001_ecx, 16}},
    {"FMA", {"FMA", cpuid_1_ecx, 12}},
    {"GFNI", {"GFNI", cpuid_7_ecx, 8}},
    {"MOVBE", {"MOVBE", cpuid_1_ecx, 22}},
    {"PCLMULQDQ", {"PCLMULQDQ", cpuid_1_ecx, 1}},
    {"POPCNT", {"POPCNT", cpuid_1_ecx, 23}},
    {"RDRAND", {"RDRAND", cpuid_1_ecx, 30}},
    {"RDSEED", {"RDSEED", cpuid_7_ebx, 18}},
    {"RTM", {"TSX", cpuid_7_ebx, 11}},
    {"SHA", {"SHA", cpuid_7_ebx, 29}},
    {"SSE42", {"SSE4.2", cpuid_1_ecx, 20}},
    {"SSE4A", {"SSE4a", cpuid_80000001_ecx, 6}},
    {"SSE4", {"SSE4.1", cpuid_1_ecx, 19}},
    {"SSSE3", {"SSSE3", cpuid_1_ecx, 9}},
    {"TBM", {"TBM", cpuid_80000001_ecx, 21}},
    {"VAES", {"VAES", cpuid_7_ecx, 9}},
    {"VPCLMULQDQ", {"VPCLMULQDQ", cpuid_7_ecx, 10}},
    {"WAITPKG", {"WAITPKG", cpuid_7_ecx, 5}},
    {"XOP", {"XOP", cpuid_80000001_ecx, 11}},
};

struct EncodedSet {
    std::uint32_t mask;
    std::uint32_t bits;
    Extension extension;
};

constexpr Extension sve{"SVE", hwcap, 22};
constexpr Extension sve2{"SVE2", hwcap2, 1};
constexpr Extension atomics{"LSE atomics", hwcap, 8};
constexpr Extension dot_product{"DotProd", hwcap, 20};

/// The first match counts.
constexpr EncodedSet aarch64_sets[] = {
    {0x1e000000, 0x04000000, sve},
    {0x9e000000, 0x80000000, {"SME", hwcap2, 23}},
    {0x3ffffc00, 0x38bfc000, {"RCpc", hwcap, 15}},  // ldapr
    {0x3f200c00, 0x38200000, atomics},              // ldadd, swp and their kin
    {0x3fa07c00, 0x08a07c00, atomics},              // cas
    {0xbfa07c00, 0x08207c00, atomics},              // casp
    {0x9fe0fc00, 0x0e809400, dot_product},
    {0x9fc0f400, 0x0f80e000, dot_product},  // by element
    {0x7fe0e000, 0x1ac04000, {"CRC32", hwcap, 7}},
    {0xffffcc00, 0x4e284800, {"AES", hwcap, 3}},
    {0xbf20c400, 0x2e00c400, {"FCMA", hwcap, 14}},  // complex arithmetic
    {0x7fe00000, 0x1ee00000, {"FP16", hwcap, 9}},
};

}  // namespace

std::optional<Extension> x86_extension(std::string_view isa_set, const CpuFeatures& cpu) {
    if (isa_set.starts_with("AVX512") && !avx512.is_in(cpu)) return avx512;
    for (const NamedSet& set : x86_sets) {
        if (isa_set.starts_with(set.prefix)) return set.extension;
    }
    return std::nullopt;
}

std::optional<Extension> aarch64_extension(std::uint32_t instruction, const CpuFeatures& cpu) {
    for (const EncodedSet& set : aarch64_sets) {
        if ((instruction & set.mask) != set.bits) continue;
        // The two share their part of the encodings.
        return set.extension.name == sve.name && sve.is_in(cpu) ? sve2 : set.extension;
    }
    return std::nullopt;
}

}  // namespace mpiprof

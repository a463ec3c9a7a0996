#include "resolver/analysis/crashes/illegal_instruction.hpp"

#include <fmt/format.h>

#include <algorithm>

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

/// In 64-bit code this byte can only be the EVEX prefix.
constexpr std::byte evex_prefix{0x62};

Diagnosis deliberate_trap() {
    return {
        "a trap that the compiler placed: __builtin_trap(), or code that it proved undefined, such as "
        "a function that ends without return",
        "rebuild with -g -Wall -fsanitize=undefined to see the reason"};
}

Diagnosis unknown_instruction(const CrashFacts& crash) {
    if (crash.under_valgrind)
        return {"valgrind does not know this instruction", "use --tool=sample, or a newer valgrind"};
    return {"this CPU does not know the instruction, or the program jumped into data",
            "rebuild the file of the innermost frame on this host, or without -march=native"};
}

Diagnosis missing_extension(const CrashFacts& crash, const Extension& extension) {
    const std::string needs = fmt::format("the instruction needs {}, which ", extension.name);
    const char* const portable = crash.architecture == "aarch64" ? "-march=armv8-a" : "-march=x86-64-v3";
    Diagnosis diagnosis{.extension = std::string{extension.name}};
    if (crash.under_valgrind) {
        diagnosis.cause = needs + "valgrind does not emulate";
        diagnosis.remedy =
            fmt::format("use --tool=sample, or rebuild the file of the innermost frame with {}", portable);
    } else if (extension.is_in(crash.cpu)) {
        diagnosis.cause = needs + "this CPU has; but it is switched off, or lacks this newer part of it";
        diagnosis.remedy = "compare the flags in /proc/cpuinfo on this host and where the code was built";
    } else {
        diagnosis.cause = needs + "this CPU lacks";
        diagnosis.remedy =
            "rebuild the file of the innermost frame with -march=native on this host, or run on newer nodes";
    }
    return diagnosis;
}

Diagnosis diagnose_x86(const CrashFacts& crash, const Disassembly& decoded) {
    if (decoded.text.starts_with("ud")) return deliberate_trap();
    const bool is_evex = crash.instruction.front() == evex_prefix;
    const std::string isa_set = decoded.isa_set.empty() && is_evex ? "AVX512" : decoded.isa_set;
    const std::optional<Extension> extension = x86_extension(isa_set, crash.cpu);
    return extension ? missing_extension(crash, *extension) : unknown_instruction(crash);
}

/// The operand of mrs and msr.
struct SystemRegister {
    unsigned op0, op1, crn, crm, op2;

    explicit SystemRegister(std::uint32_t word)
        : op0{word >> 19 & 3},
          op1{word >> 16 & 7},
          crn{word >> 12 & 15},
          crm{word >> 8 & 15},
          op2{word >> 5 & 7} {}

    bool is_timer() const { return op0 == 3 && op1 == 3 && crn == 14 && crm < 8; }
    bool is_counter() const { return op0 == 3 && op1 == 3 && (crn == 9 || (crn == 14 && crm >= 8)); }
    bool is_identification() const { return op0 == 3 && op1 == 0 && crn == 0; }
};

std::string system_register_remedy(const SystemRegister& operand) {
    if (operand.is_timer()) {
        return "boot a kernel that lets programs read the generic timer (CNTKCTL_EL1), or rebuild this code to "
               "use clock_gettime;\nwhere it is Open MPI's libopen-pal, MPICH is a way around it";
    }
    if (operand.is_counter())
        return "count through perf_event_open instead; reading directly also needs sysctl kernel.perf_user_access=1";
    if (operand.is_identification())
        return "use Linux 4.11 or later, which emulates it, or ask getauxval(AT_HWCAP) instead";
    return "rebuild the file of the innermost frame without this access: only the kernel may make it";
}

/// "mrs x0, cntfrq_el0" and "msr cntfrq_el0, x0" give CNTFRQ_EL0.
std::string system_register_name(const SystemRegister& operand, bool reads, const std::string& text) {
    const std::size_t space = text.find(' ');
    const std::size_t comma = text.find(", ");
    if (comma == std::string::npos)
        return fmt::format("S{}_{}_C{}_C{}_{}", operand.op0, operand.op1, operand.crn, operand.crm,
                           operand.op2);
    std::string name = reads ? text.substr(comma + 2) : text.substr(space + 1, comma - space - 1);
    for (char& letter : name)
        letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
    return name;
}

Diagnosis diagnose_aarch64(const CrashFacts& crash, const Disassembly& decoded) {
    const std::uint32_t word = aarch64_word(crash);
    const bool is_udf = word >> 16 == 0;
    if (is_udf) return deliberate_trap();
    const bool reads = word >> 20 == 0xd53;
    const bool writes = word >> 20 == 0xd51;
    if ((reads || writes) && !crash.under_valgrind) {
        const SystemRegister operand{word};
        return {fmt::format("the instruction {} the system register {}, which this kernel forbids",
                            reads ? "reads" : "writes", system_register_name(operand, reads, decoded.text)),
                system_register_remedy(operand)};
    }
    const std::optional<Extension> extension = aarch64_extension(word, crash.cpu);
    return extension ? missing_extension(crash, *extension) : unknown_instruction(crash);
}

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

std::uint32_t aarch64_word(const CrashFacts& crash) {
    std::uint32_t word = 0;
    for (std::size_t i = 0; i < std::min(crash.instruction.size(), sizeof word); ++i)
        word |= static_cast<std::uint32_t>(crash.instruction[i]) << (8 * i);
    return word;
}

Diagnosis diagnose_illegal_instruction(const CrashFacts& crash, const Disassembly& decoded) {
    if (crash.instruction.empty()) return unknown_instruction(crash);
    return crash.architecture == "aarch64" ? diagnose_aarch64(crash, decoded) : diagnose_x86(crash, decoded);
}

}  // namespace mpiprof

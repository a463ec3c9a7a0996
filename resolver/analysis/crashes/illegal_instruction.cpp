#include "resolver/analysis/crashes/illegal_instruction.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "resolver/analysis/crashes/extensions.hpp"

namespace mpiprof {
namespace {

/// In 64-bit code this byte can only be the EVEX prefix.
constexpr std::byte evex_prefix{0x62};

Diagnosis deliberate_trap() {
    return {
        "a trap that the compiler placed: __builtin_trap(), or code that it proved undefined, such as "
        "a function that ends without return",
        "rebuild with -g -Wall -fsanitize=undefined to have the reason named"};
}

Diagnosis unknown_instruction(const CrashFacts& crash) {
    if (crash.under_valgrind)
        return {"valgrind does not know this instruction", "use --tool=perf, or a newer valgrind"};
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
            fmt::format("use --tool=perf, or rebuild the file of the innermost frame with {}", portable);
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

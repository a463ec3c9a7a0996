#include "resolver/analysis/crashes/diagnosis.hpp"

#include <fmt/format.h>

#include <csignal>

#include "resolver/analysis/crashes/illegal_instruction.hpp"
#include "resolver/code/instructions.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

/// Linux maps nothing below this address.
constexpr std::uint64_t null_region = 64 << 10;

constexpr const char* find_memory_error =
    "to find where the pointer went wrong, rebuild with -g -fsanitize=address";

Diagnosis diagnose_segmentation_fault(const CrashFacts& crash) {
    const std::uint64_t address = *crash.fault_address;
    if (crash.stack_overflow) {
        return {"stack overflow",
                crash.tid == crash.pid
                    ? "end the recursion, move large arrays to the heap, or raise the limit on every node: "
                      "ulimit -s unlimited"
                    : "end the recursion, move large arrays to the heap, or give threads more stack: "
                      "--env OMP_STACKSIZE=256M, or pthread_attr_setstacksize"};
    }
    if (crash.signal_code == SI_KERNEL)
        return {"a wild pointer, or a vector access that is not aligned", find_memory_error};
    if (address == crash.instruction_address) {
        return {address == 0 ? "call through a null pointer"
                             : fmt::format("jump to {}, where there is no code", format_hex(address)),
                find_memory_error};
    }
    if (address < null_region)
        return {fmt::format("access through a null pointer (address {})", format_hex(address)),
                find_memory_error};
    const char* const why =
        crash.signal_code == SEGV_MAPERR ? "where nothing is mapped" : "which its page's protection forbids";
    return {fmt::format("access to {}, {}", format_hex(address), why), find_memory_error};
}

Diagnosis diagnose_bus_error(const CrashFacts& crash) {
    const std::string address = format_hex(*crash.fault_address);
    switch (crash.signal_code) {
        case BUS_ADRALN: return {"access to " + address + ", which is not aligned", find_memory_error};
        case BUS_ADRERR:
            return {
                "access to " + address + ", in a mapped file that is too short or has no room",
                "check that no mapped file or library shrank during the run, and the free space: df /dev/shm"};
        case BUS_MCEERR_AR:
        case BUS_MCEERR_AO:
            return {"the memory at " + address + " has a hardware error",
                    "avoid this host, and tell its administrator"};
        default: return {"access through a wild pointer", find_memory_error};
    }
}

Diagnosis diagnose_arithmetic(const CrashFacts& crash) {
    constexpr const char* trapped =
        "check the operands; such operations trap only where asked to (-ffpe-trap, feenableexcept)";
    switch (crash.signal_code) {
        case FPE_INTDIV:
            return {"integer division by zero, or of the lowest integer by -1", "check the divisor"};
        case FPE_INTOVF: return {"integer overflow", "check the operands"};
        case FPE_FLTDIV: return {"floating-point division by zero", trapped};
        case FPE_FLTOVF: return {"floating-point overflow", trapped};
        case FPE_FLTUND: return {"floating-point underflow", trapped};
        case FPE_FLTRES: return {"inexact floating-point result", trapped};
        case FPE_FLTINV: return {"invalid floating-point operation, such as 0/0 or sqrt(-1)", trapped};
        default: return {"arithmetic error", "check the operands"};
    }
}

Diagnosis diagnose_sent_signal(const CrashFacts& crash) {
    if (crash.sender != crash.pid) {
        return {"another process sent the signal; the stack shows where this one happened to be",
                "look for a watchdog, a batch system's limit or a kill command"};
    }
    if (crash.number != SIGABRT) return {"the program raised the signal itself"};
    return {"abort(), as after a failed assertion, an uncaught exception or a damaged heap",
            "look for the reason in the program's last output"};
}

std::string undecoded_bytes(const CrashFacts& crash) {
    if (crash.architecture == "aarch64") return fmt::format(".inst {:#010x}", aarch64_word(crash));
    std::string text = ".byte";
    for (const std::byte byte : crash.instruction)
        text += fmt::format(" {:02x}", static_cast<unsigned>(byte));
    return text;
}

Diagnosis diagnose_fault(const CrashFacts& crash, const Disassembly& instruction) {
    switch (crash.number) {
        case SIGSEGV: return diagnose_segmentation_fault(crash);
        case SIGBUS: return diagnose_bus_error(crash);
        case SIGFPE: return diagnose_arithmetic(crash);
        case SIGILL: return diagnose_illegal_instruction(crash, instruction);
        default: return {};
    }
}

}  // namespace

Diagnosis diagnose(const CrashFacts& crash, std::string_view tool) {
    if (crash.ending != Ending::signal) return {};
    if (!crash.fault_address) return diagnose_sent_signal(crash);
    const Architecture architecture =
        crash.architecture == "aarch64" ? Architecture::aarch64 : Architecture::x86_64;
    const auto decoded = disassemble(architecture, crash.instruction, crash.instruction_address);
    Diagnosis diagnosis = diagnose_fault(crash, decoded.value_or(Disassembly{}));
    if (diagnosis.remedy == find_memory_error && tool_info(tool).output != ToolOutput::memory_errors)
        diagnosis.remedy += " or run with --tool=memcheck";
    // valgrind reports a failed division at the last memory access before it.
    const bool is_exact = !crash.under_valgrind || crash.number != SIGFPE;
    if (is_exact && !crash.instruction.empty())
        diagnosis.instruction = decoded ? decoded->text : undecoded_bytes(crash);
    return diagnosis;
}

Diagnosis diagnose_signal(int signal) {
    switch (signal) {
        case SIGXCPU:
            return {"it used up its CPU time", "raise the limit on every node: ulimit -t unlimited"};
        case SIGXFSZ: return {"a file grew too large", "raise the limit on every node: ulimit -f unlimited"};
        case SIGPIPE: return {"it wrote to a pipe or socket whose reader had gone"};
        case SIGILL:
        case SIGABRT:
        case SIGBUS:
        case SIGFPE:
        case SIGSEGV:
            return {"it left no stack: it is linked statically, or had the signal blocked or ignored",
                    "for a stack, run it with core dumps (ulimit -c unlimited) or under gdb"};
        default: return {};
    }
}

}  // namespace mpiprof

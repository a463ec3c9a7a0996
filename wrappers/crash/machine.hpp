// All that the crash recorder knows of x86-64 and AArch64.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "wrappers/rundir/cpu_features.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#else
#error "the crash recorder knows x86-64 and AArch64"
#endif

namespace mpiprof::machine {

#if defined(__x86_64__)

inline constexpr const char* name = "x86_64";
inline constexpr std::size_t longest_instruction = 15;

inline std::uintptr_t instruction_pointer(const mcontext_t& state) {
    return static_cast<std::uintptr_t>(state.gregs[REG_RIP]);
}

inline std::uintptr_t stack_pointer(const mcontext_t& state) {
    return static_cast<std::uintptr_t>(state.gregs[REG_RSP]);
}

/// Takes a thread that has jumped into the void back into its call instruction.
/// False where a return led there, which leaves no trace of the caller. May fault.
inline bool undo_call(mcontext_t& state) {
    const auto* const top = reinterpret_cast<const greg_t*>(state.gregs[REG_RSP]);
    if (state.gregs[REG_RIP] != 0 && top[-1] == state.gregs[REG_RIP]) return false;
    state.gregs[REG_RIP] = top[0] - 1;
    state.gregs[REG_RSP] += 8;
    return true;
}

/// Under valgrind these are the features of the CPU that it emulates.
inline CpuFeatures cpu_features() {
    struct Leaf {
        unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    };
    const auto ask = [](unsigned number, unsigned part) {
        Leaf leaf;
        __get_cpuid_count(number, part, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
        return leaf;
    };
    CpuFeatures words{};
    words[cpuid_1_ecx] = ask(1, 0).ecx;
    words[cpuid_7_ebx] = ask(7, 0).ebx;
    words[cpuid_7_ecx] = ask(7, 0).ecx;
    words[cpuid_7_edx] = ask(7, 0).edx;
    words[cpuid_7_1_eax] = ask(7, 1).eax;
    words[cpuid_80000001_ecx] = ask(0x80000001, 0).ecx;
    return words;
}

#else

inline constexpr const char* name = "aarch64";
inline constexpr std::size_t longest_instruction = 4;

inline std::uintptr_t instruction_pointer(const mcontext_t& state) {
    return state.pc;
}

inline std::uintptr_t stack_pointer(const mcontext_t& state) {
    return state.sp;
}

inline bool undo_call(mcontext_t& state) {
    const auto link = state.regs[30];
    if (link == state.pc) return false;
    state.pc = link - 1;
    return true;
}

inline CpuFeatures cpu_features() {
    CpuFeatures words{};
    words[hwcap] = getauxval(AT_HWCAP);
    words[hwcap2] = getauxval(AT_HWCAP2);
    return words;
}

#endif

}  // namespace mpiprof::machine

// All that the runtime knows of x86-64 and AArch64.
#pragma once

#include <sys/syscall.h>
#include <ucontext.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "wrappers/rundir/cpu_features.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#else
#error "the runtime knows x86-64 and AArch64"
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

/// Takes a thread that has called an address without code back into its call instruction.
/// False where a return led there, which leaves no trace of the caller. May fault.
inline bool undo_call(mcontext_t& state) {
    const auto* const top = reinterpret_cast<const greg_t*>(state.gregs[REG_RSP]);
    if (state.gregs[REG_RIP] != 0 && top[-1] == state.gregs[REG_RIP]) return false;
    state.gregs[REG_RIP] = top[0] - 1;
    state.gregs[REG_RSP] += 8;
    return true;
}

/// Whether the signal has interrupted a wait in the kernel, which either starts again or fails.
inline bool is_waiting(const mcontext_t& state) {
    const auto is_system_call = [](const std::uint8_t* code) { return code[0] == 0x0f && code[1] == 0x05; };
    const auto* const next = reinterpret_cast<const std::uint8_t*>(state.gregs[REG_RIP]);
    return (state.gregs[REG_RAX] == SYS_futex && is_system_call(next)) ||
           (state.gregs[REG_RAX] == -EINTR && is_system_call(next - 2));
}

/// sigaltstack for a thread that runs on its alternate stack, which the kernel tells by the stack pointer.
/// All signals must be blocked.
inline void set_alternate_stack(const stack_t& stack) {
    long number = SYS_sigaltstack;
    asm volatile("mov %%rsp, %%rdx; xor %%esp, %%esp; syscall; mov %%rdx, %%rsp"
                 : "+a"(number)
                 : "D"(&stack), "S"(0L)
                 : "rcx", "rdx", "r11", "cc", "memory");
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

inline bool is_waiting(const mcontext_t& state) {
    constexpr std::uint32_t system_call = 0xd4000001;  // svc 0
    const auto* const next = reinterpret_cast<const std::uint32_t*>(state.pc);
    return state.regs[8] == SYS_futex &&
           (next[0] == system_call ||
            (static_cast<long>(state.regs[0]) == -EINTR && next[-1] == system_call));
}

inline void set_alternate_stack(const stack_t& stack) {
    register long x8 asm("x8") = SYS_sigaltstack;
    register const stack_t* x0 asm("x0") = &stack;
    register long x1 asm("x1") = 0;
    asm volatile("mov x9, sp; mov sp, x1; svc 0; mov sp, x9" : "+r"(x0) : "r"(x8), "r"(x1) : "x9", "memory");
}

inline CpuFeatures cpu_features() {
    CpuFeatures words{};
    words[hwcap] = getauxval(AT_HWCAP);
    words[hwcap2] = getauxval(AT_HWCAP2);
    return words;
}

#endif

}  // namespace mpiprof::machine

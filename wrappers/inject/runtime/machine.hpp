// All that the runtime knows of x86-64 and AArch64.
#pragma once

#include <sys/syscall.h>
#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "wrappers/rundir/cpu_features.hpp"
#include "wrappers/rundir/patch_code.hpp"
#include "wrappers/unwind/thread_state.hpp"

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

/// The jump with which a patch begins, how far it reaches, and where a probe's moved instructions lie.
inline constexpr Fixup patch_jump{.offset = 1, .kind = Fixup::Kind::distance, .tail = 4};
inline constexpr std::int64_t jump_reach = std::int64_t{1} << 31;
inline constexpr std::size_t resume_offset = x86_64_resume_offset;

inline std::uintptr_t instruction_pointer(const mcontext_t& state) {
    return static_cast<std::uintptr_t>(state.gregs[REG_RIP]);
}

inline std::uintptr_t stack_pointer(const mcontext_t& state) {
    return static_cast<std::uintptr_t>(state.gregs[REG_RSP]);
}

inline Registers registers_of(const mcontext_t& state) {
    constexpr std::array<int, 16> in_dwarf_order{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                 REG_R12, REG_R13, REG_R14, REG_R15};
    Registers registers;
    for (std::size_t number = 0; number < in_dwarf_order.size(); ++number)
        registers.set(number, static_cast<Word>(state.gregs[in_dwarf_order[number]]));
    return registers;
}

/// Those that a call keeps, as they are in the calling function. Returns the instruction at which they hold.
[[gnu::always_inline]] inline Word capture_registers(Registers& registers) {
    constexpr std::array<std::size_t, 7> numbers{3, 6, 7, 12, 13, 14, 15};
    std::array<Word, numbers.size()> values{};
    Word instruction = 0;
    asm volatile(
        "mov %%rbx, (%1); mov %%rbp, 8(%1); mov %%rsp, 16(%1); mov %%r12, 24(%1); mov %%r13, 32(%1);"
        "mov %%r14, 40(%1); mov %%r15, 48(%1); 1: lea 1b(%%rip), %0"
        : "=a"(instruction)
        : "d"(values.data())
        : "memory");
    for (std::size_t i = 0; i < numbers.size(); ++i) registers.set(numbers[i], values[i]);
    return instruction;
}

/// For a thread that has called an address without code: takes its registers back before the call, and gives
/// the return address. 0 where a return led there, which leaves no trace of the caller. May fault.
inline Word undo_call(const mcontext_t& state, Registers& registers) {
    const auto* const top = reinterpret_cast<const Word*>(stack_pointer(state));
    if (instruction_pointer(state) != 0 && top[-1] == instruction_pointer(state)) return 0;
    registers.set(x86_64_register::stack_pointer, stack_pointer(state) + sizeof(Word));
    return top[0];
}

/// Whether the signal came as a system call returned. The kernel leaves the address to return to in rcx.
inline bool ends_system_call(const mcontext_t& state) {
    const greg_t behind = state.gregs[REG_RCX];
    return behind == state.gregs[REG_RIP] || behind == state.gregs[REG_RIP] + 2;  // it is to start again
}

/// Whether that call was rt_sigprocmask. Its number is gone, but its arguments are still there.
inline bool has_changed_mask(const mcontext_t& state) {
    const auto how = static_cast<int>(state.gregs[REG_RDI]);
    return state.gregs[REG_RAX] == 0 && state.gregs[REG_R10] == 8 &&
           (how == SIG_UNBLOCK || how == SIG_SETMASK);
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

inline constexpr Fixup patch_jump{.kind = Fixup::Kind::branch};
inline constexpr std::int64_t jump_reach = std::int64_t{1} << 27;
inline constexpr std::size_t resume_offset = aarch64_resume_offset;

inline std::uintptr_t instruction_pointer(const mcontext_t& state) {
    return state.pc;
}

inline std::uintptr_t stack_pointer(const mcontext_t& state) {
    return state.sp;
}

inline Registers registers_of(const mcontext_t& state) {
    Registers registers;
    for (std::size_t number = 0; number <= aarch64_register::link; ++number)
        registers.set(number, state.regs[number]);
    registers.set(aarch64_register::stack_pointer, state.sp);
    return registers;
}

[[gnu::always_inline]] inline Word capture_registers(Registers& registers) {
    constexpr std::size_t first = 19;
    std::array<Word, aarch64_register::stack_pointer + 1 - first> values{};
    register Word instruction asm("x0");
    register Word* place asm("x1") = values.data();
    asm volatile(
        "stp x19, x20, [%1]; stp x21, x22, [%1, 16]; stp x23, x24, [%1, 32]; stp x25, x26, [%1, 48];"
        "stp x27, x28, [%1, 64]; stp x29, x30, [%1, 80]; mov %0, sp; str %0, [%1, 96]; adr %0, ."
        : "=&r"(instruction)
        : "r"(place)
        : "memory");
    const Word result = instruction;
    for (std::size_t i = 0; i < values.size(); ++i) registers.set(first + i, values[i]);
    return result;
}

inline Word undo_call(const mcontext_t& state, Registers& /*registers*/) {
    const Word link = state.regs[aarch64_register::link];
    return link != state.pc ? link : 0;
}

/// It looks only within the page, which is sure to be mapped.
inline bool ends_system_call(const mcontext_t& state) {
    constexpr std::uint32_t system_call = 0xd4000001;  // svc 0
    const auto* const next = reinterpret_cast<const std::uint32_t*>(state.pc);
    return state.pc % 4096 != 0 && (next[-1] == system_call || next[0] == system_call);
}

inline bool has_changed_mask(const mcontext_t& state) {
    return state.regs[8] == SYS_rt_sigprocmask;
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

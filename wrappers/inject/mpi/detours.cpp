#include "wrappers/inject/mpi/detours.hpp"

// Each watched function is a block of code under its own name, so that samples show the call even after
// MPI has left it by a jump. The name is local, and the program cannot find it. A block has sixteen entries,
// which each put their number into a scratch register, and a body that makes the call
//     mpiprof_pass_on(number, register arguments, stack arguments, return address)
#if defined(__x86_64__)
#define MPIPROF_ENTRY "endbr64; mov $.Lnumber, %r11d; jmp 1f"
#define MPIPROF_BODY                                                                                \
    "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16;"                                     \
    "mov %rsp, %rbp; .cfi_def_cfa_register %rbp;"                                                   \
    "push %r9; push %r8; push %rcx; push %rdx; push %rsi; push %rdi;"                               \
    "mov %r11d, %edi; mov %rsp, %rsi; lea 16(%rbp), %rdx; mov 8(%rbp), %rcx; call mpiprof_pass_on;" \
    "leave; .cfi_def_cfa %rsp, 8; ret"
#else
#define MPIPROF_ENTRY "hint 34; mov w17, .Lnumber; b 1f"  // hint 34 is `bti c`
#define MPIPROF_BODY                                                                                       \
    "stp x29, x30, [sp, -80]!; .cfi_def_cfa_offset 80; .cfi_offset x29, -80; .cfi_offset x30, -72;"        \
    "mov x29, sp; stp x0, x1, [sp, 16]; stp x2, x3, [sp, 32]; stp x4, x5, [sp, 48]; stp x6, x7, [sp, 64];" \
    "mov w0, w17; add x1, sp, 16; add x2, sp, 80; mov x3, x30; bl mpiprof_pass_on;"                        \
    "ldp x29, x30, [sp], 80; .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30; ret"
#endif
#define MPIPROF_BLOCK(name, kind, arguments) "mpiprof_block MPI_" #name "\n"

// clang-format off
asm(R"(
    .macro mpiprof_block name
    .type \name, %function
\name:
    .cfi_startproc
    .rept 16
    )" MPIPROF_ENTRY R"(
    .set .Lnumber, .Lnumber + 1
    .balign 16
    .endr
1:  )" MPIPROF_BODY R"(
    .cfi_endproc
    .size \name, . - \name
    .org \name + 320
    .endm

    .pushsection .text.mpiprof_detours, "ax"
    .balign 64
    .set .Lnumber, 0
    .hidden mpiprof_detour_code
    .globl mpiprof_detour_code
mpiprof_detour_code:
    )" MPIPROF_FOR_EACH_MPI_FUNCTION(MPIPROF_BLOCK) R"(
    .popsection
)");
// clang-format on

extern "C" [[gnu::visibility("hidden")]] void mpiprof_detour_code();

namespace mpiprof {
namespace {

// As in the code above.
constexpr unsigned detours_per_function = 16;
constexpr Word entry_size = 16;
constexpr Word block_size = 320;

constinit std::array<Detour, mpi_function_names.size() * detours_per_function> detours{};

Word first_block() {
    return reinterpret_cast<Word>(&mpiprof_detour_code);
}

Word entry_address(MpiFunction function, unsigned entry) {
    return first_block() + static_cast<Word>(function) * block_size + entry * entry_size;
}

Detour& detour_at(MpiFunction function, unsigned entry) {
    return detours[static_cast<unsigned>(function) * detours_per_function + entry];
}

}  // namespace

Word add_detour(MpiFunction function, Detour detour) {
    for (unsigned entry = 0; entry < detours_per_function; ++entry) {
        Detour& known = detour_at(function, entry);
        if (known.target != 0 && known.target != detour.target) continue;
        known = detour;
        return entry_address(function, entry);
    }
    return detour.target;
}

Word detour_to(MpiFunction function, Word target) {
    for (unsigned entry = 0; entry < detours_per_function && target != 0; ++entry) {
        if (detour_at(function, entry).target == target) return entry_address(function, entry);
    }
    return target;
}

Word behind_detour(Word address) {
    const Word block = (address - first_block()) / block_size;
    const Word offset = (address - first_block()) % block_size;
    if (block >= mpi_function_names.size() || offset % entry_size != 0 ||
        offset / entry_size >= detours_per_function) {
        return address;
    }
    return detours[block * detours_per_function + offset / entry_size].target;
}

Word detour_code_of(MpiFunction function) {
    return entry_address(function, 0);
}

void mark_detours_into(const LinkedObject& library) {
    for (Detour& detour : detours) {
        if (detour.is_c && library.contains(detour.target)) detour.is_of_library = true;
    }
}

const Detour& detour_numbered(unsigned number) {
    return detours[number];
}

MpiFunction function_of_detour(unsigned number) {
    return static_cast<MpiFunction>(number / detours_per_function);
}

}  // namespace mpiprof

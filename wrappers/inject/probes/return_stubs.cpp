#include "wrappers/inject/probes/return_stubs.hpp"

#include "wrappers/rundir/patch_code.hpp"

namespace mpiprof {

constinit std::array<std::atomic<Word>, return_stub_count> mpiprof_return_addresses{};

static_assert(return_stub_count == 8192 && return_stub_size == 32 && sizeof(CodeHead) == 32 &&
                  probe_code_size == 128,
              "as in the code below");

}  // namespace mpiprof

// A stub has no frame, and libgcc tells frames apart by their addresses. So it is described as a signal's
// frame, whose "interrupted" address lies inside the caller's call. The expression for that takes the stub's
// address from the register that was returned through, and follows a distance in the stub to its table entry.
//
// clang-format off
#if defined(__x86_64__)
asm(R"(
    .macro mpiprof_for_scratch operation, a, b, c, d, e, f, g, h, i
    .irp register, \a, \b, \c, \d, \e, \f, \g, \h, \i
    \operation %\register
    .ifc \operation, push
    .cfi_adjust_cfa_offset 8
    .else
    .cfi_adjust_cfa_offset -8
    .endif
    .endr
    .endm

    # Calls `function` with %rbp + `first` and %rbp + `second`, where %rbp lies 80 bytes below the stack pointer.
    .macro mpiprof_call_hook function, first, second
    mpiprof_for_scratch push, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    push %rbp; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %rbp, 0
    mov %rsp, %rbp; .cfi_def_cfa_register %rbp
    and $-16, %rsp
    lea \first(%rbp), %rdi
    lea \second(%rbp), %rsi
    call \function
    mov %rbp, %rsp; .cfi_def_cfa_register %rsp
    pop %rbp; .cfi_adjust_cfa_offset -8; .cfi_restore %rbp
    mpiprof_for_scratch pop, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    .endm

    .pushsection .text.mpiprof_probes, "ax"
    .irp name, mpiprof_probe_entry, mpiprof_return_stubs, mpiprof_empty_probe
    .globl \name; .hidden \name; .type \name, %function
    .endr

    # It leaves the first two words of a ProbeCall in the red zone, for the probe's code and the stub.
    .balign 64
mpiprof_probe_entry:
    .cfi_startproc; .cfi_def_cfa_offset 16
    lea -16(%rsp), %rsp; .cfi_adjust_cfa_offset 16
    mpiprof_call_hook mpiprof_enter_probe, 80, 112
    lea 16(%rsp), %rsp; .cfi_adjust_cfa_offset -16
    ret
    .cfi_endproc
    .size mpiprof_probe_entry, . - mpiprof_probe_entry

    .balign 64
    .type mpiprof_probe_exit, %function
mpiprof_probe_exit:
    .cfi_startproc
    mpiprof_call_hook mpiprof_leave_probe, 88, 0
    ret
    .cfi_endproc
    .size mpiprof_probe_exit, . - mpiprof_probe_exit

    .balign 128
    .zero 32
mpiprof_empty_probe:
    .cfi_startproc
    call mpiprof_probe_entry; nop
    jmp *-16(%rsp)
    ret
    .cfi_endproc
    .size mpiprof_empty_probe, . - mpiprof_empty_probe

    .balign 32
mpiprof_return_stubs:
    .cfi_startproc; .cfi_signal_frame
    # The frame's address is rsp + ((rip - 1) % 32 >= 13) * 8.
    .cfi_escape 0x0f, 11, 0x77, 0, 0x80, 0x7f, 0x4f, 0x1a, 0x3d, 0x2a, 0x33, 0x24, 0x22
    # With d = (rip & -32) + 10, the return address is *(d + 4 + *(uint32_t*)d) - 1.
    .cfi_escape 0x16, 16, 21, 0x80, 0, 0x09, 0xe0, 0x1a, 0x23, 10, 0x12, 0x06, 0x0c, 0xff, 0xff, 0xff, 0xff
    .cfi_escape 0x1a, 0x22, 0x23, 4, 0x06, 0x31, 0x1c
    .set .Lstub, 0
    .rept 8192
    add $8, %rsp
    call *-32(%rsp)
    push mpiprof_return_addresses + 8 * .Lstub(%rip)
    .byte 0xe9; .long mpiprof_probe_exit - . - 4
    .fill 13, 1, 0xcc
    .set .Lstub, .Lstub + 1
    .endr
    .cfi_endproc
    .size mpiprof_return_stubs, . - mpiprof_return_stubs
    .popsection
)");
#else
asm(R"(
    # Every call may change x16 and x17. The frame has a ProbeCall at 16.
    .macro mpiprof_scratch operation
    \operation x0, x1, [sp, 48]; \operation x2, x3, [sp, 64]; \operation x4, x5, [sp, 80]
    \operation x6, x7, [sp, 96]; \operation x8, x9, [sp, 112]; \operation x10, x11, [sp, 128]
    \operation x12, x13, [sp, 144]; \operation x14, x15, [sp, 160]; \operation x18, x19, [sp, 176]
    .endm

    .macro mpiprof_open_frame
    stp x29, x30, [sp, -192]!; .cfi_def_cfa_offset 192; .cfi_offset x29, -192; .cfi_offset x30, -184
    mov x29, sp
    mpiprof_scratch stp
    .endm

    .macro mpiprof_close_frame
    mpiprof_scratch ldp
    ldp x29, x30, [sp], 192; .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30
    .endm

    .pushsection .text.mpiprof_probes, "ax"
    .irp name, mpiprof_probe_entry, mpiprof_return_stubs, mpiprof_empty_probe
    .globl \name; .hidden \name; .type \name, %function
    .endr

    .balign 64
mpiprof_probe_entry:
    .cfi_startproc
    hint 34  // bti c
    mpiprof_open_frame
    stp x17, x30, [sp, 32]
    add x0, sp, 16
    add x1, sp, 192
    bl mpiprof_enter_probe
    ldr x16, [sp, 40]; str x16, [sp, 8]  // it may have changed the return address
    ldp x17, x16, [sp, 16]
    mpiprof_close_frame
    cmp x16, x17
    b.eq 1f
    add x30, x16, 8  // the stub's call-frame information needs that at once
1:  br x16
    .cfi_endproc
    .size mpiprof_probe_entry, . - mpiprof_probe_entry

    .type mpiprof_probe_exit, %function
mpiprof_probe_exit:
    .cfi_startproc
    ldr w16, [x30, 4]
    add x16, x30, x16
    ldr x30, [x16, 4]
    mpiprof_open_frame
    add x0, sp, 192
    bl mpiprof_leave_probe
    mpiprof_close_frame
    ret
    .cfi_endproc
    .size mpiprof_probe_exit, . - mpiprof_probe_exit

    .balign 128
    .zero 32
mpiprof_empty_probe:
    .cfi_startproc
    hint 34
    adr x17, 1f
    b mpiprof_probe_entry
1:  hint 34
    ret
    .cfi_endproc
    .size mpiprof_empty_probe, . - mpiprof_empty_probe

    .balign 32
mpiprof_return_stubs:
    .cfi_startproc; .cfi_signal_frame
    # With d = x30 + 4, the return address is *(d + *(uint32_t*)d) - 1.
    .cfi_escape 0x16, 30, 14, 0x8e, 4, 0x12, 0x06, 0x0c, 0xff, 0xff, 0xff, 0xff, 0x1a, 0x22, 0x06, 0x31, 0x1c
    .set .Lstub, 0
    .rept 8192
    hint 34
    blr x17
    b mpiprof_probe_exit
    .word mpiprof_return_addresses + 8 * .Lstub - .
    .zero 16
    .set .Lstub, .Lstub + 1
    .endr
    .cfi_endproc
    .size mpiprof_return_stubs, . - mpiprof_return_stubs
    .popsection
)");
#endif
// clang-format on

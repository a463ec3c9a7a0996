#include <dwarf.h>
#include <gtest/gtest.h>

#include "resolver/elf/call_frames.hpp"
#include "wrappers/unwind/conventions.hpp"
#include "wrappers/unwind/frame_step.hpp"

namespace mpiprof {
namespace {

using namespace std::string_view_literals;
using Octets = std::vector<std::uint8_t>;

std::optional<Word> evaluate(const Octets& expression, Word instruction = 0) {
    const std::array<Word, 2> stack{11, 22};
    Registers registers;
    registers.set(x86_64_register::stack_pointer, 0x7000);
    registers.set(x86_64_register::instruction, instruction);
    return evaluate_expression(std::as_bytes(std::span{expression}), registers,
                               CopiedMemory{0x7000, std::as_bytes(std::span{stack})});
}

TEST(Expression, FindsTheFrameOfAPltStub) {
    const Octets stub{DW_OP_breg7, 8,        DW_OP_breg16, 0,         DW_OP_lit15, DW_OP_and,
                      DW_OP_lit11, DW_OP_ge, DW_OP_lit3,   DW_OP_shl, DW_OP_plus};
    EXPECT_EQ(evaluate(stub, 0x1036), 0x7008U);
    EXPECT_EQ(evaluate(stub, 0x103b), 0x7010U);
}

TEST(Expression, ReadsOnlyTheCopiedStack) {
    EXPECT_EQ(evaluate({DW_OP_breg7, 8, DW_OP_deref}), 22U);
    EXPECT_FALSE(evaluate({DW_OP_breg7, 9, DW_OP_deref}));
    EXPECT_FALSE(evaluate({DW_OP_breg7, 0x78, DW_OP_deref}));
}

TEST(Expression, KeepsTheOrderOfOperands) {
    EXPECT_EQ(evaluate({DW_OP_lit7, DW_OP_lit2, DW_OP_minus}), 5U);
    EXPECT_EQ(evaluate({DW_OP_lit2, DW_OP_lit7, DW_OP_swap, DW_OP_div}), 3U);
    EXPECT_EQ(evaluate({DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_drop, DW_OP_drop}), 3U);
}

TEST(Expression, GivesNothingForWhatCannotBeKnown) {
    EXPECT_FALSE(evaluate({DW_OP_breg3, 0}));
    EXPECT_FALSE(evaluate({DW_OP_plus}));
    EXPECT_FALSE(evaluate({DW_OP_lit1, DW_OP_lit0, DW_OP_div}));
    EXPECT_FALSE(evaluate({DW_OP_const4u, 1}));
    EXPECT_FALSE(evaluate({DW_OP_skip, 0xfd, 0xff}));  // for ever
}

/// An .eh_frame at 0x2000 that describes the code from 0x1000 to 0x1010 with `program`.
Octets eh_frame(const Octets& program) {
    Octets bytes{18,
                 0,
                 0,
                 0,
                 0,
                 0,
                 0,
                 0,
                 1,
                 'z',
                 'R',
                 0,
                 1,
                 0x78,
                 16,
                 1,
                 DW_EH_PE_pcrel | DW_EH_PE_sdata4,
                 DW_CFA_def_cfa,
                 7,
                 8,
                 DW_CFA_offset | 16,
                 1,
                 static_cast<std::uint8_t>(13 + program.size()),
                 0,
                 0,
                 0,
                 26,
                 0,
                 0,
                 0,
                 0xe2,
                 0xef,
                 0xff,
                 0xff,
                 16,
                 0,
                 0,
                 0,
                 0};
    for (const std::uint8_t byte : program) bytes.push_back(byte);
    return bytes;
}

CallFrames frames_of(const Octets& bytes) {
    return CallFrames{{{std::as_bytes(std::span{bytes}), ElfAddress{0x2000}}}};
}

TEST(CallFrames, RulesChangeFromInstructionToInstruction) {
    const Octets bytes = eh_frame({DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 32, DW_CFA_advance_loc | 4,
                                   DW_CFA_remember_state, DW_CFA_def_cfa_offset, 8, DW_CFA_advance_loc | 1,
                                   DW_CFA_restore_state});
    const CallFrames frames = frames_of(bytes);
    EXPECT_EQ(frames.ranges(), (std::vector<AddressRange>{{ElfAddress{0x1000}, ElfAddress{0x1010}}}));
    for (const auto& [address, offset] :
         {std::pair{0x1000U, 8}, {0x1004U, 32}, {0x1005U, 8}, {0x100fU, 32}}) {
        EXPECT_EQ(frames.rules_at(ElfAddress{address}).value().frame_address.offset, offset);
    }
    EXPECT_FALSE(frames.rules_at(ElfAddress{0x1010}));
}

TEST(CallFrames, RememberedStatesNest) {
    constexpr std::uint8_t next = DW_CFA_advance_loc | 1;
    const Octets bytes =
        eh_frame({DW_CFA_remember_state, DW_CFA_def_cfa_offset, 16, next, DW_CFA_remember_state,
                  DW_CFA_def_cfa_offset, 24, next, DW_CFA_restore_state, next, DW_CFA_restore_state, next,
                  DW_CFA_remember_state, DW_CFA_def_cfa_offset, 40});
    Word address = 0x1000;
    for (const int offset : {16, 24, 16, 8, 40, 40})
        EXPECT_EQ(frames_of(bytes).rules_at(ElfAddress{address++}).value().frame_address.offset, offset);
}

TEST(CallFrames, DamageGivesNoRules) {
    EXPECT_FALSE(frames_of(eh_frame({DW_CFA_restore_state})).rules_at(ElfAddress{0x1000}));
    for (Octets bytes = eh_frame({}); !bytes.empty();) {
        bytes.pop_back();
        EXPECT_TRUE(frames_of(bytes).ranges().empty());
    }
}

TEST(Conventions, KnowEveryFormOfCall) {
    for (const std::string_view call : {"\xe8\1\2\3\4"sv, "\xff\xd0"sv, "\x41\xff\x14\x24"sv,
                                        "\xff\x50\x08"sv, "\xff\x15\1\2\3\4"sv, "\xff\x14\xc5\1\2\3\4"sv}) {
        EXPECT_TRUE(x86_64_conventions.ends_with_call(bytes_of(call)));
    }
    EXPECT_FALSE(x86_64_conventions.ends_with_call(bytes_of("\xff\xe0"sv)));  // jmp rax
    EXPECT_FALSE(x86_64_conventions.ends_with_call(bytes_of("\xff\xd0\x90"sv)));
}

TEST(FrameStep, LinkRegisterServesOnlyTheInnermostFrame) {
    const PlainStep leaf =
        PlainStep::of(aarch64_conventions.entry_rules(), aarch64_register::stack_pointer).value();
    Registers registers;
    registers.set(aarch64_register::stack_pointer, 0x7000);
    registers.set(aarch64_register::link, 0x1234);
    EXPECT_EQ(leaf.take(registers, CopiedMemory{0x7000, {}}), 0x1234U);
    EXPECT_FALSE(leaf.take(registers, CopiedMemory{0x7000, {}}));
}

}  // namespace
}  // namespace mpiprof

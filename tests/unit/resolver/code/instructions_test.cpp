#include "resolver/code/instructions.hpp"

#include <gtest/gtest.h>

namespace mpiprof {
namespace {

using namespace std::string_view_literals;
using Kind = Instruction::Kind;

Instruction x86(std::string_view bytes) {
    return decode_function(Architecture::x86_64, bytes_of(bytes), 0x1000).at(0);
}

std::vector<Instruction> arm(const std::vector<std::uint32_t>& words) {
    return decode_function(Architecture::aarch64, std::as_bytes(std::span{words}), 0x1000);
}

TEST(X86Instructions, MemoryOperandHasItsTargetAndSize) {
    const Instruction load = x86("\xf2\x0f\x10\x05\x10\0\0\0"sv);  // movsd xmm0, [rip+0x10]
    EXPECT_EQ(load.kind, Kind::data);
    EXPECT_EQ(load.target, 0x1018U);
    EXPECT_EQ(load.access_size, 8);
    EXPECT_EQ(load.form, x86("\xf2\x0f\x10\x05\x77\x66\0\0"sv).form);
    EXPECT_NE(load.form, x86("\xf2\x0f\x10\x0d\x10\0\0\0"sv).form);  // into xmm1
}

TEST(X86Instructions, ImmediateBehindTheDisplacementStillCounts) {
    const Instruction store = x86("\xc6\x05\x10\0\0\0\x01"sv);  // mov byte [rip+0x10], 1
    EXPECT_EQ(store.target, 0x1017U);
    EXPECT_NE(store.form, x86("\xc6\x05\x10\0\0\0\x02"sv).form);
}

TEST(X86Instructions, FormsThatALinkerExchangesAreAlike) {
    EXPECT_EQ(x86("\xeb\x10"sv).form, x86("\xe9\0\x01\0\0"sv).form);
    EXPECT_EQ(x86("\x74\x10"sv).form, x86("\x0f\x84\0\x01\0\0"sv).form);
    EXPECT_NE(x86("\x74\x10"sv).form, x86("\x75\x10"sv).form);
    EXPECT_EQ(x86("\xff\x15\0\0\0\0"sv).form, x86("\x67\xe8\0\0\0\0"sv).form);
    EXPECT_EQ(x86("\x48\x8b\x05\0\0\0\0"sv).form, x86("\x48\x8d\x05\0\0\0\0"sv).form);
    EXPECT_EQ(x86("\xeb\xfe"sv).target, 0x1000U);
}

TEST(X86Instructions, UndecodableBytesCompareAsTheyAre) {
    EXPECT_EQ(x86("\x06"sv).size, 1);
    EXPECT_NE(x86("\x06"sv).form, x86("\x07"sv).form);
}

constexpr std::uint32_t adrp_x1_next_page = 0xb0000001;
constexpr std::uint32_t ldr_d0_x1_16 = 0xfd400820;
constexpr std::uint32_t add_x1_x1_32 = 0x91008021;
constexpr std::uint32_t ret = 0xd65f03c0;

TEST(Aarch64Instructions, PageAndOffsetMakeOneAddress) {
    const auto code = arm({adrp_x1_next_page, ldr_d0_x1_16, add_x1_x1_32, ldr_d0_x1_16});
    EXPECT_EQ(code[1].target, 0x2010U);
    EXPECT_EQ(code[1].access_size, 8);
    EXPECT_EQ(code[2].target, 0x2020U);
    EXPECT_EQ(code[3].kind, Kind::plain);  // x1 is a whole address by now
}

TEST(Aarch64Instructions, PageFollowsBranches) {
    constexpr std::uint32_t cbz_x0_over_two = 0xb4000060;
    EXPECT_EQ(arm({adrp_x1_next_page, cbz_x0_over_two, add_x1_x1_32, ret, ldr_d0_x1_16})[4].target, 0x2010U);
}

TEST(Aarch64Instructions, ScalableVectorWordsCompareAsTheyAre) {
    const auto code = arm({0x65c20020, 0x65c30020});  // fadd z0.d, z1.d, z2.d, and with z3
    EXPECT_NE(code[0].form, code[1].form);
}

TEST(Disassemble, GivesTextAndSize) {
    const auto trap = disassemble(Architecture::x86_64, bytes_of("\x0f\x0b\x90"sv), 0).value();
    EXPECT_EQ(trap.text, "ud2");
    EXPECT_EQ(trap.size, 2U);
    EXPECT_EQ(disassemble(Architecture::aarch64, bytes_of("\0\xe0\x3b\xd5"sv), 0).value().text,
              "mrs x0, cntfrq_el0");
    EXPECT_FALSE(disassemble(Architecture::x86_64, bytes_of("\x0f"sv), 0));
}

TEST(Disassemble, NamesTheExtension) {
    const auto add = disassemble(Architecture::x86_64, bytes_of("\x62\xf1\xf5\x48\x58\xc2"sv), 0).value();
    if (add.isa_set.empty()) GTEST_SKIP() << "built without Zydis";
    EXPECT_EQ(add.text, "vaddpd zmm0, zmm1, zmm2");
    EXPECT_EQ(add.isa_set, "AVX512F_512");
}

}  // namespace
}  // namespace mpiprof

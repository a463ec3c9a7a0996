#include "wrappers/unwind/instruction.hpp"

#include <gtest/gtest.h>

#include <string_view>
#include <vector>

#include "wrappers/unwind/walked_stack.hpp"

namespace mpiprof {
namespace {

using namespace std::string_view_literals;

BareInstruction x86_64_at_0x1000(std::string_view code) {
    return x86_64_instruction(std::as_bytes(std::span{code}), 0x1000);
}

TEST(BareInstruction, KnowsItsLength) {
    for (const std::string_view code :
         {"\x66\x81\xc3\1\2"sv,                     // add $0x201, %bx
          "\x48\xb8\1\2\3\4\5\6\7\1"sv,             // movabs
          "\xf7\x44\x24\x08\1\2\3\4"sv,             // testl $n, 8(%rsp)
          "\xf7\xd8"sv,                             // neg %eax
          "\x66\x0f\x3a\x0f\xc1\x08"sv,             // palignr
          "\xc5\xf8\x77"sv,                         // vzeroupper
          "\xc4\xe3\xfd\x01\xc0\x1b"sv,             // vpermpd
          "\x62\xf2\xfd\x48\xb8\x4c\x24\x01"sv,     // vfmadd231pd 64(%rsp), %zmm0, %zmm1
          "\x66\x2e\x0f\x1f\x84\x00\0\0\0\0"sv}) {  // nop
        EXPECT_EQ(x86_64_at_0x1000(code).length, code.size());
        EXPECT_EQ(x86_64_at_0x1000(code.substr(0, code.size() - 1)).flow, ControlFlow::stops);
    }
}

TEST(BareInstruction, KnowsWhereItLeads) {
    EXPECT_EQ(x86_64_at_0x1000("\x75\xfc"sv).target, 0xffeU);
    EXPECT_EQ(x86_64_at_0x1000("\xff\x25\x10\0\0\0"sv).slot, 0x1016U);
    EXPECT_EQ(x86_64_at_0x1000("\xff\xe0"sv).flow, ControlFlow::jumps_anywhere);
    EXPECT_EQ(x86_64_at_0x1000("\x0f\x0b"sv).flow, ControlFlow::stops);
}

TEST(FrameKeeper, KeepsBothEndsInTheirOrder) {
    for (Word depth = 7; depth < 12; ++depth) {
        std::array<Word, 6> room{};
        FrameKeeper kept{room};
        for (Word frame = 1; frame <= depth; ++frame) kept.add(frame);
        const WalkedStack stack = kept.finish(true);
        EXPECT_EQ(std::vector(stack.frames.begin(), stack.frames.end()),
                  (std::vector<Word>{1, 2, 3, 4, depth - 1, depth}));
        EXPECT_EQ(stack.omitted, depth - 6);
        EXPECT_EQ(stack.omitted_at, 4U);
    }
}

}  // namespace
}  // namespace mpiprof

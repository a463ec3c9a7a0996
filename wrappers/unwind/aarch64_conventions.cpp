#include <algorithm>

#include "wrappers/unwind/conventions.hpp"

namespace mpiprof {
namespace aarch64 {
namespace {

using aarch64_register::frame_pointer;
using aarch64_register::instruction;
using aarch64_register::link;
using aarch64_register::stack_pointer;
using Kind = RegisterRule::Kind;

/// Every size of address space that Linux can be built with.
constexpr std::array<unsigned, 6> address_widths{52, 48, 47, 42, 39, 36};

constexpr Pattern mov_x8_rt_sigreturn{0xd2801168};
constexpr Pattern svc_0{0xd4000001};
constexpr Pattern push_x16_x30{0xa9bf7bf0};
constexpr Pattern push_x29_x30{0xa9a07bfd, 0xffe07fff};  // stp x29, x30, [sp, #-N]!
constexpr Pattern mov_x29_sp{0x910003fd};
constexpr Pattern mov_x0_x19{0xaa1303e0};
constexpr Pattern mov_x0_0{0xd2800000};
constexpr Pattern cbnz_x0{0xb5000000, 0xff00001f};
constexpr Pattern cbz_x0{0xb4000000, 0xff00001f};
constexpr Pattern hint{0xd503201f, 0xfffff01f};  // bti, paciasp

/// 0, which is no instruction, beyond the end.
std::uint32_t word_at(Bytes code, std::size_t index) {
    return index < code.size() / 4 ? FieldReader{code.subspan(4 * index)}.read<std::uint32_t>() : 0;
}

std::size_t leading_hints(Bytes code) {
    std::size_t count = 0;
    while (hint.matches(word_at(code, count))) ++count;
    return count;
}

bool ends_with_call(Bytes code) {
    const std::uint32_t word = word_at(code.last(std::min<std::size_t>(code.size(), 4)), 0);
    return bl.matches(word) || blr.matches(word);
}

bool is_coroutine_end(Bytes code) {
    const std::size_t first = leading_hints(code);
    const std::uint32_t second = word_at(code, first + 1);
    if (mov_x0_0.matches(word_at(code, first))) return bl.matches(second);  // Boost.Context calls _exit(0)
    return mov_x0_x19.matches(word_at(code, first)) && (cbnz_x0.matches(second) || cbz_x0.matches(second));
}

/// The push is followed by adrp, ldr and add.
std::size_t pushed_by_stub(Bytes code) {
    return code.size() >= 16 && push_x16_x30.matches(word_at(code.last(16), 0)) ? 16 : 0;
}

FrameRules entry_rules() {
    return {.frame_address = {stack_pointer, 0}, .return_register = link};
}

std::optional<FrameRules> signal_return_rules(Bytes code) {
    if (!mov_x8_rt_sigreturn.matches(word_at(code, 0)) || !svc_0.matches(word_at(code, 1)))
        return std::nullopt;
    // The stack pointer is at a siginfo_t, and the ucontext_t behind it holds x0 to x30, sp and pc.
    constexpr std::int64_t first_register = 128 + 184;
    FrameRules rules{.frame_address = {stack_pointer, first_register},
                     .return_register = instruction,
                     .signal_frame = true};
    for (std::size_t number = 0; number <= instruction; ++number) {
        rules.registers[number] = {Kind::at_offset, static_cast<std::int64_t>(8 * number)};
    }
    return rules;
}

/// Only the head of the section, which lazy stubs jump to, touches the stack.
FrameRules stub_rules(CodePosition position) {
    constexpr std::size_t head_size = 32;
    FrameRules rules = entry_rules();
    const Bytes passed = position.before();
    if (passed.size() < head_size && push_x16_x30.matches(word_at(passed, leading_hints(passed)))) {
        rules.frame_address.offset = 16;
    }
    return rules;
}

std::optional<FrameRules> frame_pointer_rules(CodePosition position) {
    constexpr std::size_t longest_prologue = 8;
    const Bytes passed = position.before();
    const std::size_t first = leading_hints(passed);
    const std::uint32_t push = word_at(passed, first);
    if (!push_x29_x30.matches(push)) return std::nullopt;
    const std::int64_t frame_size = 8 * (128 - std::int64_t{push >> 15 & 0x7f});
    for (std::size_t index = first + 1; index < first + longest_prologue; ++index) {
        if (!mov_x29_sp.matches(word_at(passed, index))) continue;
        FrameRules rules{.frame_address = {frame_pointer, frame_size}, .return_register = link};
        rules.registers[frame_pointer] = {Kind::at_offset, -frame_size};
        rules.registers[link] = {Kind::at_offset, 8 - frame_size};
        return rules;
    }
    return std::nullopt;
}

/// A frame record is x29 with x30 right above it.
bool omits_frame_pointer(const FrameRules& rules) {
    const RegisterRule& saved_link = rules.registers[link];
    const RegisterRule& saved_frame = rules.registers[frame_pointer];
    if (saved_link.kind != Kind::at_offset) return false;
    return saved_frame.kind != Kind::at_offset ||
           static_cast<Word>(saved_frame.operand) + 8 != static_cast<Word>(saved_link.operand);
}

}  // namespace
}  // namespace aarch64

constinit const Conventions aarch64_conventions{
    .stack_pointer = aarch64_register::stack_pointer,
    .frame_pointer = aarch64_register::frame_pointer,
    .instruction = aarch64_register::instruction,
    .link = aarch64_register::link,
    .address_widths = aarch64::address_widths,
    .ends_with_call = aarch64::ends_with_call,
    .decode = aarch64_instruction,
    .is_coroutine_end = aarch64::is_coroutine_end,
    .pushed_by_stub = aarch64::pushed_by_stub,
    .entry_rules = aarch64::entry_rules,
    .signal_return_rules = aarch64::signal_return_rules,
    .stub_rules = aarch64::stub_rules,
    .frame_pointer_rules = aarch64::frame_pointer_rules,
    .omits_frame_pointer = aarch64::omits_frame_pointer,
};

}  // namespace mpiprof

#include <algorithm>

#include "wrappers/unwind/conventions.hpp"

namespace mpiprof {
namespace x86_64 {
namespace {

using namespace std::string_view_literals;
using namespace x86_64_register;
using Kind = RegisterRule::Kind;

constexpr std::array<unsigned, 1> address_widths{64};

constexpr auto endbr64 = "\xf3\x0f\x1e\xfa"sv;
constexpr auto push_rbp = "\x55"sv;
constexpr auto mov_rbp_rsp = "\x48\x89\xe5"sv;
constexpr auto sub_rsp_byte = "\x48\x83\xec"sv;
constexpr auto sub_rsp_word = "\x48\x81\xec"sv;
constexpr auto call_rt_sigreturn = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv;
constexpr auto push_from_got = "\xff\x35"sv;
constexpr auto bnd_prefix = "\xf2"sv;
constexpr auto mov_rsp_rbx = "\x48\x89\xdc"sv;
constexpr auto load_rdi_from_top = "\x48\x8b\x3c\x24"sv;
constexpr auto clear_rdi_and_call = "\x48\x31\xff\xe8"sv;
constexpr auto halt = "\xf4"sv;
constexpr auto direct_jump = "\xe9"sv;

std::string_view text_of(Bytes code) {
    return {reinterpret_cast<const char*>(code.data()), code.size()};
}

std::string_view without_prefix(std::string_view code, std::string_view prefix) {
    if (code.starts_with(prefix)) code.remove_prefix(prefix.size());
    return code;
}

/// The length of the `call *operand` that `code` begins with, or 0.
std::size_t indirect_call_length(Bytes code) {
    const auto at = [&](std::size_t index) { return std::to_integer<unsigned>(code[index]); };
    if (at(0) != 0xff || (at(1) >> 3 & 7) != 2) return 0;
    const unsigned mode = at(1) >> 6;
    if (mode == 3) return 2;
    const bool has_index_byte = (at(1) & 7) == 4;
    if (has_index_byte && code.size() < 3) return 0;
    const bool lacks_base = mode == 0 && (at(has_index_byte ? 2 : 1) & 7) == 5;
    const std::size_t displacement = mode == 2 || lacks_base ? 4 : mode;
    return (has_index_byte ? 3 : 2) + displacement;
}

bool ends_with_call(Bytes code) {
    if (code.size() >= 5 && code.last(5)[0] == std::byte{0xe8}) return true;
    for (std::size_t length = 2; length <= 7 && length <= code.size(); ++length) {
        if (indirect_call_length(code.last(length)) == length) return true;
    }
    return false;
}

bool is_coroutine_end(Bytes code) {
    const std::string_view start = without_prefix(text_of(code), endbr64);
    constexpr std::size_t behind_call = 8;  // Boost.Context calls _exit(0)
    if (start.starts_with(clear_rdi_and_call) && start.size() > behind_call)
        return start.substr(behind_call).starts_with(halt);
    return start.starts_with(mov_rsp_rbx) &&
           without_prefix(start, mov_rsp_rbx).starts_with(load_rdi_from_top);
}

std::size_t pushed_by_stub(Bytes code) {
    constexpr std::size_t push_size = 6;
    return code.size() >= push_size && text_of(code.last(push_size)).starts_with(push_from_got) ? 16 : 0;
}

FrameRules rules_after_pushes(std::int64_t pushes) {
    FrameRules rules{.frame_address = {stack_pointer, 8 * (pushes + 1)}, .return_register = instruction};
    rules.registers[instruction] = {Kind::at_offset, -8};
    return rules;
}

FrameRules entry_rules() {
    return rules_after_pushes(0);
}

std::optional<FrameRules> signal_return_rules(Bytes code) {
    if (!text_of(code).starts_with(call_rt_sigreturn)) return std::nullopt;
    // The stack pointer is at a ucontext_t. This is the order of its registers, by DWARF number.
    constexpr std::int64_t first_register = 40;
    constexpr std::array<std::size_t, 17> saved{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
    FrameRules rules{.frame_address = {stack_pointer, first_register},
                     .return_register = instruction,
                     .signal_frame = true};
    for (std::size_t slot = 0; slot < saved.size(); ++slot) {
        rules.registers[saved[slot]] = {Kind::at_offset, static_cast<std::int64_t>(8 * slot)};
    }
    return rules;
}

/// A lazy stub pushes its number and jumps to the head of the section, which pushes once more.
FrameRules stub_rules(CodePosition position) {
    constexpr std::size_t head_size = 16;
    if (position.offset < head_size && text_of(position.code).starts_with(push_from_got)) {
        return rules_after_pushes(position.offset == 0 ? 1 : 2);
    }
    return rules_after_pushes(without_prefix(text_of(position.after()), bnd_prefix).starts_with(direct_jump));
}

/// A compiler may schedule other work between the push and the move. Once the frame has been allocated,
/// the same move only takes the address of a variable.
bool has_set_frame_pointer(std::string_view passed) {
    constexpr std::size_t longest_prologue = 24;
    const std::string_view prologue = without_prefix(passed, endbr64).substr(0, longest_prologue);
    return prologue.starts_with(push_rbp) &&
           prologue.find(mov_rbp_rsp) < std::min(prologue.find(sub_rsp_byte), prologue.find(sub_rsp_word));
}

std::optional<FrameRules> frame_pointer_rules(CodePosition position) {
    if (!has_set_frame_pointer(text_of(position.before()))) return std::nullopt;
    FrameRules rules = entry_rules();
    rules.frame_address = {frame_pointer, 16};
    rules.registers[frame_pointer] = {Kind::at_offset, -16};
    return rules;
}

/// A function that keeps a frame pointer counts from the stack pointer only until it has pushed rbp.
bool omits_frame_pointer(const FrameRules& rules) {
    const FrameAddressRule& frame = rules.frame_address;
    if (!frame.expression.empty() || frame.base_register != stack_pointer) return false;
    return frame.offset > (rules.registers[frame_pointer].kind == Kind::at_offset ? 16 : 8);
}

}  // namespace
}  // namespace x86_64

constinit const Conventions x86_64_conventions{
    .stack_pointer = x86_64_register::stack_pointer,
    .frame_pointer = x86_64_register::frame_pointer,
    .instruction = x86_64_register::instruction,
    .link = std::nullopt,
    .address_widths = x86_64::address_widths,
    .ends_with_call = x86_64::ends_with_call,
    .decode = x86_64_instruction,
    .is_coroutine_end = x86_64::is_coroutine_end,
    .pushed_by_stub = x86_64::pushed_by_stub,
    .entry_rules = x86_64::entry_rules,
    .signal_return_rules = x86_64::signal_return_rules,
    .stub_rules = x86_64::stub_rules,
    .frame_pointer_rules = x86_64::frame_pointer_rules,
    .omits_frame_pointer = x86_64::omits_frame_pointer,
};

}  // namespace mpiprof

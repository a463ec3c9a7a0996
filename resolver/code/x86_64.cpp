#include <algorithm>
#include <array>

#include "resolver/code/decoders.hpp"

namespace mpiprof {
namespace {

namespace opcode {
constexpr std::byte call{0xe8};
constexpr std::byte jump{0xe9};
constexpr std::byte short_jump{0xeb};
constexpr std::byte through_memory{0xff};
constexpr std::byte load{0x8b};
constexpr std::byte load_address{0x8d};
}  // namespace opcode

/// The ModRM bytes of `call *x(%rip)` and `jmp *x(%rip)`.
constexpr std::byte call_through_rip{0x15};
constexpr std::byte jump_through_rip{0x25};

std::uint64_t signed_distance(Bytes field) {
    Cursor cursor{field};
    if (field.size() == 1) return static_cast<std::uint64_t>(cursor.read<std::int8_t>());
    if (field.size() == 2) return static_cast<std::uint64_t>(cursor.read<std::int16_t>());
    return static_cast<std::uint64_t>(cursor.read<std::int32_t>());
}

void set_branch_form(Instruction& instruction, std::byte code) {
    if (code == opcode::short_jump) code = opcode::jump;
    // The short form of a conditional jump is 7x, the long one 0f 8x.
    if ((code >> 4) == std::byte{0x8}) code ^= std::byte{0xf0};
    instruction.kind = code == opcode::call ? Instruction::Kind::call : Instruction::Kind::jump;
    instruction.form = std::to_integer<std::uint64_t>(code);
}

void describe_branch(Instruction& instruction, Bytes bytes, std::size_t distance_size) {
    instruction.target = instruction.address + bytes.size() + signed_distance(bytes.last(distance_size));
    set_branch_form(instruction, bytes[bytes.size() - distance_size - 1]);
}

void describe_memory_operand(Instruction& instruction, Bytes bytes, const X86Encoding& encoding) {
    const std::size_t field = encoding.displacement;
    instruction.target = instruction.address + bytes.size() + signed_distance(bytes.subspan(field, 4));
    instruction.access_size = encoding.access_size;

    const bool has_plain_opcode = field == 2 || (field == 3 && bytes[0] != std::byte{0x0f});
    const std::byte code = has_plain_opcode ? bytes[field - 2] : std::byte{};
    if (code == opcode::through_memory && bytes[field - 1] == call_through_rip) {
        return set_branch_form(instruction, opcode::call);
    }
    if (code == opcode::through_memory && bytes[field - 1] == jump_through_rip) {
        return set_branch_form(instruction, opcode::jump);
    }
    std::array<std::byte, 15> masked{};
    std::copy(bytes.begin(), bytes.end(), masked.begin());
    std::fill_n(&masked[field], 4, std::byte{});
    if (code == opcode::load) masked[field - 2] = opcode::load_address;
    instruction.kind = Instruction::Kind::data;
    instruction.form = fold_hash(0, Bytes{masked}.first(bytes.size()));
}

}  // namespace

std::vector<Instruction> decode_x86_64(Bytes code, std::uint64_t address) {
    std::vector<Instruction> instructions;
    instructions.reserve(code.size() / 4);
    for (Cursor cursor{code}; !cursor.at_end();) {
        const std::size_t offset = cursor.position();
        const X86Encoding encoding =
            read_x86_64_encoding(code.subspan(offset)).value_or(X86Encoding{.size = 1});
        const Bytes bytes = cursor.take(encoding.size);
        Instruction instruction{.address = address + offset, .size = encoding.size};
        if (encoding.is_nop) {
            instruction.kind = Instruction::Kind::padding;
        } else if (encoding.branch_size != 0) {
            describe_branch(instruction, bytes, encoding.branch_size);
        } else if (encoding.displacement != 0) {
            describe_memory_operand(instruction, bytes, encoding);
        } else {
            instruction.form = fold_hash(0, bytes);
        }
        instructions.push_back(instruction);
    }
    return instructions;
}

}  // namespace mpiprof

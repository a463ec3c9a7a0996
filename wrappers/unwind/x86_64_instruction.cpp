#include <algorithm>
#include <string_view>

#include "wrappers/unwind/instruction.hpp"

namespace mpiprof {
namespace x86_64 {
namespace {

using Effect = RegisterEffect::Kind;

// What follows each opcode:
//   .  nothing      m  an operand (ModRM)      p  it is a prefix      x  it is no instruction, or a trap
//   b  a byte       B  an operand and a byte   w  two bytes           o  an address of eight bytes
//   z  four bytes   Z  an operand and four     v  up to eight bytes   g  an operand; `test` also has a number
// After the prefix 66, four bytes are two.
constexpr std::string_view one_byte_forms =
    "mmmmbzxxmmmmbzxx"
    "mmmmbzxxmmmmbzxx"
    "mmmmbzpxmmmmbzpx"
    "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp"
    "................"
    "xxxmppppzZbB...."
    "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm"
    "..........x....."
    "oooo....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw.xxBZx.xxxxxx"
    "mmmmxxx.mmmmmmmm"
    "bbbbbbbbzzxb...."
    "pxppx.gg......mm";
constexpr std::string_view two_byte_forms =
    "mmmmx.xxxxxxxm.B"
    "mmmmmmmmmmmmmmmm"
    "mmmmxxxxmmmmmmmm"
    "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mmmmmmmm"
    "zzzzzzzzzzzzzzzz"
    "mmmmmmmmmmmmmmmm"
    "...mBmxx..xmBmmm"
    "mmmmmmmmmxBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmx";

/// DWARF's numbers, in the order of the processor's.
constexpr std::array<std::uint8_t, 16> dwarf_numbers{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

constexpr std::uint8_t rsp = x86_64_register::stack_pointer;
constexpr std::uint8_t rbp = x86_64_register::frame_pointer;

struct Fields {
    enum class Operand { none, direct, based, relative, other };

    unsigned rex = 0;
    bool has_short_operands = false;
    unsigned map = 0;  ///< 0 for an opcode of one byte
    unsigned opcode = 0;
    unsigned extension = 0;  ///< the middle field of ModRM, which is part of some opcodes
    std::uint8_t reg = 0;    ///< the register that the same field names
    Operand operand = Operand::none;
    std::uint8_t base = 0;  ///< of an operand that is this register, or that plus the displacement
    std::int64_t displacement = 0;
    std::int64_t number = 0;

    bool is_wide() const { return (rex & 8) != 0; }
    std::uint8_t named_by(unsigned low_bits, unsigned rex_bit) const {
        return dwarf_numbers[(low_bits & 7) + ((rex & rex_bit) != 0 ? 8 : 0)];
    }
};

/// Reads the prefixes and the opcode, and returns its form.
char read_opcode(FieldReader& code, Fields& fields) {
    unsigned byte = code.byte();
    for (; one_byte_forms[byte] == 'p'; byte = code.byte()) {
        fields.has_short_operands = fields.has_short_operands || byte == 0x66;
        fields.rex = byte >> 4 == 4 ? byte : 0;
    }
    fields.opcode = byte;
    switch (byte) {
        case 0x0f: fields.map = 1; break;
        case 0xc5: fields.map = 1, code.take(1); break;                  // VEX
        case 0xc4: fields.map = code.byte() & 31U, code.take(1); break;  // VEX
        case 0x62: fields.map = code.byte() & 7U, code.take(2); break;   // EVEX
        default: return one_byte_forms[byte];
    }
    fields.opcode = code.byte();
    if (byte == 0x0f && (fields.opcode == 0x38 || fields.opcode == 0x3a)) {
        fields.map = fields.opcode == 0x38 ? 2 : 3;
        fields.opcode = code.byte();
    }
    if (fields.map == 0) return 'x';
    return fields.map == 1 ? two_byte_forms[fields.opcode] : fields.map == 3 ? 'B' : 'm';
}

void read_operand(FieldReader& code, Fields& fields) {
    using Operand = Fields::Operand;
    const unsigned byte = code.byte();
    const unsigned mode = byte >> 6;
    fields.extension = byte >> 3 & 7;
    fields.reg = fields.named_by(fields.extension, 4);
    fields.operand = mode == 3 ? Operand::direct : Operand::based;
    const bool has_index_byte = mode != 3 && (byte & 7) == 4;
    const unsigned base_byte = has_index_byte ? code.byte() : byte;
    fields.base = fields.named_by(base_byte, 1);
    if (has_index_byte && fields.named_by(base_byte >> 3, 2) != rsp) fields.operand = Operand::other;
    const bool lacks_base = mode == 0 && (base_byte & 7) == 5;
    if (lacks_base) fields.operand = has_index_byte ? Operand::other : Operand::relative;
    if (mode == 1) fields.displacement = std::int64_t{code.read<std::int8_t>()};
    if (mode == 2 || lacks_base) fields.displacement = code.read<std::int32_t>();
}

std::int64_t read_number(FieldReader& code, const Fields& fields, char form) {
    if (form == 'g') form = fields.extension > 1 ? '.' : fields.opcode == 0xf6 ? 'b' : 'z';
    if (form == 'v') form = fields.is_wide() ? 'o' : 'z';
    if ((form == 'z' || form == 'Z') && fields.has_short_operands && !fields.is_wide()) form = 'w';
    switch (form) {
        case 'b':
        case 'B': return code.read<std::int8_t>();
        case 'w': return code.read<std::int16_t>();
        case 'z':
        case 'Z': return code.read<std::int32_t>();
        case 'o': return code.read<std::int64_t>();
        default: return 0;
    }
}

ControlFlow flow_of(const Fields& fields) {
    const unsigned opcode = fields.opcode;
    if (fields.map != 0)
        return fields.map == 1 && opcode >> 4 == 8 ? ControlFlow::branches : ControlFlow::goes_on;
    if (opcode >> 4 == 7 || opcode >> 2 == 0xe0 >> 2) return ControlFlow::branches;
    if (opcode == 0xe9 || opcode == 0xeb) return ControlFlow::jumps;
    if (opcode == 0xe8 || (opcode == 0xff && fields.extension == 2)) return ControlFlow::calls;
    if (opcode == 0xff && fields.extension == 4)
        return fields.operand == Fields::Operand::relative ? ControlFlow::jumps_through_got
                                                           : ControlFlow::jumps_anywhere;
    if (opcode == 0x8f && fields.extension != 0) return ControlFlow::stops;  // AMD's XOP
    return opcode == 0xc3 ? ControlFlow::returns : ControlFlow::goes_on;
}

/// add, sub and `and` with a number.
RegisterEffect effect_of_arithmetic(const Fields& fields) {
    if (fields.operand != Fields::Operand::direct || fields.extension == 7) return {};
    if (!fields.is_wide()) return {Effect::forget, fields.base};
    switch (fields.extension) {
        case 0: return {Effect::add, fields.base, fields.base, fields.number};
        case 4: return {Effect::mask, fields.base, fields.base, fields.number};
        case 5: return {Effect::add, fields.base, fields.base, -fields.number};
        default: return {Effect::forget, fields.base};
    }
}

/// Instructions that are not listed never compute an address in the stack.
RegisterEffect effect_on_operands(const Fields& fields) {
    const bool is_direct = fields.operand == Fields::Operand::direct;
    const bool is_based = fields.is_wide() && fields.operand == Fields::Operand::based;
    switch (fields.opcode) {
        case 0x81:
        case 0x83: return effect_of_arithmetic(fields);
        case 0x89:  // mov
            if (is_based) return {Effect::store, fields.reg, fields.base, fields.displacement};
            if (is_direct) return {fields.is_wide() ? Effect::add : Effect::forget, fields.base, fields.reg};
            return {};
        case 0x8b:  // mov
            if (is_direct && fields.is_wide()) return {Effect::add, fields.reg, fields.base};
            return {is_based ? Effect::load : Effect::forget, fields.reg, fields.base, fields.displacement};
        case 0x8d:  // lea
            return {is_based ? Effect::add : Effect::forget, fields.reg, fields.base, fields.displacement};
        case 0x01:  // add, and, sub
        case 0x21:
        case 0x29: return {is_direct ? Effect::forget : Effect::none, fields.base};
        case 0x03:
        case 0x23:
        case 0x2b: return {Effect::forget, fields.reg};
        default: return {};
    }
}

std::array<RegisterEffect, 3> effects_of(const Fields& fields) {
    constexpr RegisterEffect push{Effect::add, rsp, rsp, -8};
    constexpr RegisterEffect pop{Effect::add, rsp, rsp, 8};
    const unsigned opcode = fields.opcode;
    if (fields.map != 0) return {};
    if (opcode >> 3 == 0x50 >> 3) return {{{Effect::store, fields.named_by(opcode, 1), rsp, -8}, push}};
    if (opcode >> 3 == 0x58 >> 3) return {{pop, {Effect::load, fields.named_by(opcode, 1), rsp, -8}}};
    if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c || (opcode == 0xff && fields.extension == 6))
        return {push};
    if (opcode == 0x9d || opcode == 0x8f) return {pop};
    if (opcode == 0xc9) return {{{Effect::add, rsp, rbp, 8}, {Effect::load, rbp, rsp, -8}}};  // leave
    return {effect_on_operands(fields)};
}

}  // namespace
}  // namespace x86_64

BareInstruction x86_64_instruction(Bytes code, Word address) {
    using namespace x86_64;
    FieldReader reader{code.first(std::min(code.size(), longest_instruction))};
    Fields fields;
    const char form = read_opcode(reader, fields);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 'g') read_operand(reader, fields);
    fields.number = read_number(reader, fields, form);
    if (form == 'x' || reader.failed()) return {};

    const Word next = address + reader.position();
    const bool is_relative = fields.operand == Fields::Operand::relative;
    return {.length = reader.position(),
            .flow = flow_of(fields),
            .target = fields.operand == Fields::Operand::none ? next + static_cast<Word>(fields.number) : 0,
            .slot = is_relative ? next + static_cast<Word>(fields.displacement) : 0,
            .effects = effects_of(fields)};
}

}  // namespace mpiprof

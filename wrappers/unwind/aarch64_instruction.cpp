#include "wrappers/unwind/instruction.hpp"

namespace mpiprof {
namespace aarch64 {
namespace {

using Effect = RegisterEffect::Kind;
using Effects = std::array<RegisterEffect, 3>;

constexpr Pattern b{0x14000000, 0xfc000000};
constexpr Pattern b_condition{0x54000000, 0xff000000};
constexpr Pattern cbz_cbnz{0x34000000, 0x7e000000};
constexpr Pattern tbz_tbnz{0x36000000, 0x7e000000};
constexpr Pattern ret{0xd65f0000, 0xfffff000};  // and its authenticating forms
constexpr Pattern br_x16_x17{0xd61f0200, 0xffffffdf};
constexpr Pattern br{0xd61f0000, 0xfefff000};
constexpr Pattern udf{0x00000000, 0xffff0000};
constexpr Pattern brk{0xd4200000, 0xffe0001f};
constexpr Pattern add_sub_number{0x91000000, 0xbf800000};
constexpr Pattern add_sub_extended{0x8b200000, 0xbfe00000};
constexpr Pattern and_number{0x92000000, 0xff800000};
constexpr Pattern addvl_addpl{0x04205000, 0xffa0f800};
constexpr Pattern mov_register{0xaa0003e0, 0xffe0ffe0};
constexpr Pattern load_store_pair{0x28000000, 0x3a000000};
constexpr Pattern load_store_indexed{0x38000400, 0x3b200400};  // and move the base register
constexpr Pattern ldr_str_word{0xf9000000, 0xff800000};

/// As the subject of a load or a store, this number means no register.
constexpr std::uint8_t zero_register = 31;

struct Bits {
    std::uint32_t word;

    std::uint32_t field(unsigned lowest, unsigned count) const {
        return word >> lowest & ((1U << count) - 1);
    }
    bool is_set(unsigned bit) const { return field(bit, 1) != 0; }
    std::uint8_t register_at(unsigned lowest) const { return static_cast<std::uint8_t>(field(lowest, 5)); }

    std::int64_t signed_field(unsigned lowest, unsigned count) const {
        const std::int64_t sign = std::int64_t{1} << (count - 1);
        return (field(lowest, count) ^ sign) - sign;
    }
};

RegisterEffect transfer(Bits bits, unsigned register_field, std::int64_t offset) {
    const std::uint8_t subject = bits.register_at(register_field);
    if (subject == zero_register) return {};
    return {bits.is_set(22) ? Effect::load : Effect::store, subject, bits.register_at(5), offset};
}

Effects effects_of_pair(Bits bits) {
    const bool is_vector = bits.is_set(26);
    const std::int64_t size = is_vector ? 4 << bits.field(30, 2) : bits.is_set(31) ? 8 : 4;
    const std::int64_t offset = bits.signed_field(15, 7) * size;
    const std::int64_t first = bits.field(23, 2) == 1 ? 0 : offset;
    Effects effects{};
    if (!is_vector && size == 8) effects = {transfer(bits, 0, first), transfer(bits, 10, first + 8)};
    if (bits.is_set(23)) effects[2] = {Effect::add, bits.register_at(5), bits.register_at(5), offset};
    return effects;
}

Effects effects_of_indexed(Bits bits) {
    const std::int64_t offset = bits.signed_field(12, 9);
    const bool is_word = bits.field(30, 2) == 3 && !bits.is_set(26);
    return {is_word ? transfer(bits, 0, bits.is_set(11) ? offset : 0) : RegisterEffect{},
            {Effect::add, bits.register_at(5), bits.register_at(5), offset}};
}

/// Only a mask that clears the low bits is followed: it aligns an address.
RegisterEffect effect_of_and(Bits bits) {
    const std::uint32_t ones = bits.field(10, 6) + 1;
    if (!bits.is_set(22) || bits.field(16, 6) != ones) return {Effect::forget, bits.register_at(0)};
    return {Effect::mask, bits.register_at(0), bits.register_at(5),
            static_cast<std::int64_t>(~Word{0} << (64 - ones))};
}

/// Instructions that are not listed never compute an address in the stack.
Effects effects_of(Bits bits) {
    const std::uint8_t subject = bits.register_at(0);
    if (add_sub_number.matches(bits.word)) {
        const std::int64_t number = std::int64_t{bits.field(10, 12)} << (bits.is_set(22) ? 12 : 0);
        return {{{Effect::add, subject, bits.register_at(5), bits.is_set(30) ? -number : number}}};
    }
    if (add_sub_extended.matches(bits.word) || addvl_addpl.matches(bits.word))
        return {{{Effect::forget, subject}}};
    if (and_number.matches(bits.word)) return {effect_of_and(bits)};
    if (mov_register.matches(bits.word) && subject != zero_register) {
        const std::uint8_t source = bits.register_at(16);
        return {{{source == zero_register ? Effect::forget : Effect::add, subject, source}}};
    }
    if (load_store_pair.matches(bits.word)) return effects_of_pair(bits);
    if (load_store_indexed.matches(bits.word)) return effects_of_indexed(bits);
    if (ldr_str_word.matches(bits.word)) return {transfer(bits, 0, std::int64_t{bits.field(10, 12)} * 8)};
    return {};
}

}  // namespace
}  // namespace aarch64

BareInstruction aarch64_instruction(Bytes code, Word address) {
    using namespace aarch64;
    const Bits bits{FieldReader{code}.read<std::uint32_t>()};
    const auto relative = [&](ControlFlow flow, unsigned lowest, unsigned count) {
        return BareInstruction{4, flow, address + static_cast<Word>(4 * bits.signed_field(lowest, count))};
    };
    if (udf.matches(bits.word) || brk.matches(bits.word)) return {};
    if (b.matches(bits.word)) return relative(ControlFlow::jumps, 0, 26);
    if (bl.matches(bits.word)) return relative(ControlFlow::calls, 0, 26);
    if (b_condition.matches(bits.word) || cbz_cbnz.matches(bits.word))
        return relative(ControlFlow::branches, 5, 19);
    if (tbz_tbnz.matches(bits.word)) return relative(ControlFlow::branches, 5, 14);
    if (blr.matches(bits.word)) return {4, ControlFlow::calls};
    if (ret.matches(bits.word)) return {4, ControlFlow::returns};
    if (br_x16_x17.matches(bits.word)) return {4, ControlFlow::jumps_through_got};
    if (br.matches(bits.word)) return {4, ControlFlow::jumps_anywhere};
    return {.length = 4, .flow = ControlFlow::goes_on, .effects = aarch64::effects_of(bits)};
}

}  // namespace mpiprof

#include "resolver/code/x86_64_rewriting.hpp"

#ifdef MPIPROF_HAS_ZYDIS

#include <algorithm>

#include "resolver/code/zydis_instruction.hpp"

namespace mpiprof::x86_64 {
namespace {

using Operand = ZydisEncoderOperand;

Code encode(const ZydisEncoderRequest& request) {
    std::array<char, ZYDIS_MAX_INSTRUCTION_LENGTH> bytes{};
    ZyanUSize size = bytes.size();
    if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, bytes.data(), &size))) return std::nullopt;
    return std::string{bytes.data(), size};
}

Code encode(ZydisMnemonic mnemonic, std::initializer_list<Operand> operands) {
    ZydisEncoderRequest request{};
    request.mnemonic = mnemonic;
    request.operand_count = static_cast<ZyanU8>(operands.size());
    std::ranges::copy(operands, request.operands);
    return encode(request);
}

Operand register_operand(ZydisRegisterClass kind, int number) {
    Operand operand{ZYDIS_OPERAND_TYPE_REGISTER};
    operand.reg.value = ZydisRegisterEncode(kind, static_cast<ZyanU8>(number % first_vector_register));
    return operand;
}

Operand near_memory(ZyanU16 size) {
    Operand operand{ZYDIS_OPERAND_TYPE_MEMORY};
    operand.mem.base = ZYDIS_REGISTER_RIP;
    operand.mem.size = size;
    return operand;
}

/// Whether only AVX-512 can name the register. Its instructions also name a mask.
bool is_high(int vector) {
    return vector % first_vector_register >= 16;
}

const Operand no_mask = register_operand(ZYDIS_REGCLASS_MASK, 0);

/// An instruction with an operand in memory, ready to be changed.
struct Rewriting {
    ZydisInstruction old;
    ZydisEncoderRequest request{};
    std::size_t place = 0;

    static std::optional<Rewriting> of(Bytes code) {
        const std::optional<ZydisInstruction> old = ZydisInstruction::decode(code);
        if (!old) return std::nullopt;
        Rewriting made{*old};
        if (!ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
                &old->facts, old->all_operands.data(), old->facts.operand_count_visible, &made.request)))
            return std::nullopt;
        while (made.place < made.request.operand_count && made.memory().type != ZYDIS_OPERAND_TYPE_MEMORY)
            ++made.place;
        return made.place < made.request.operand_count ? std::optional{made} : std::nullopt;
    }

    Operand& memory() { return request.operands[place]; }
};

}  // namespace

Code with_fixed_address(Bytes instruction) {
    std::optional<Rewriting> made = Rewriting::of(instruction);
    if (!made) return std::nullopt;
    made->memory() = near_memory(made->memory().mem.size);
    made->request.prefixes &= ~(ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS);
    return encode(made->request);
}

Code with_register_operand(Bytes instruction, Register vector) {
    std::optional<Rewriting> made = Rewriting::of(instruction);
    if (!made) return std::nullopt;
    made->request.prefixes = 0;
    made->request.evex.broadcast = ZYDIS_BROADCAST_MODE_INVALID;
    const Operand first = made->request.operands[0];
    for (const Operand& operand :
         {register_operand(ZYDIS_REGCLASS_ZMM, vector), register_operand(ZYDIS_REGCLASS_YMM, vector),
          register_operand(ZYDIS_REGCLASS_XMM, vector), first}) {
        made->memory() = operand;
        if (Code code = operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? encode(made->request) : std::nullopt)
            return code;
    }
    return std::nullopt;
}

Code load_alone(Bytes instruction) {
    std::optional<Rewriting> made = Rewriting::of(instruction);
    if (!made || made->place == 0) return std::nullopt;
    const ZydisDecodedInstruction& facts = made->old.facts;
    const ZydisDecodedOperand& first = made->old.all_operands[0];
    const ZydisRegisterClass own_kind = ZydisRegisterGetClass(first.reg.value);
    const bool is_masked = facts.avx.mask.reg > ZYDIS_REGISTER_K0;  // the other lanes may not exist
    if (is_masked || (first.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0 ||
        own_kind < ZYDIS_REGCLASS_XMM || own_kind > ZYDIS_REGCLASS_ZMM)
        return std::nullopt;

    const Operand memory = made->memory();
    const ZyanU16 size = memory.mem.size;
    const int number = static_cast<unsigned char>(ZydisRegisterGetId(first.reg.value));
    const Operand target = register_operand(size == 64   ? ZYDIS_REGCLASS_ZMM
                                            : size == 32 ? ZYDIS_REGCLASS_YMM
                                                         : ZYDIS_REGCLASS_XMM,
                                            number);
    if (facts.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return encode(size == 4   ? ZYDIS_MNEMONIC_MOVSS
                      : size == 8 ? ZYDIS_MNEMONIC_MOVSD
                                  : ZYDIS_MNEMONIC_MOVUPS,
                      {target, memory});
    const ZydisMnemonic move = size == 4   ? ZYDIS_MNEMONIC_VMOVSS
                               : size == 8 ? ZYDIS_MNEMONIC_VMOVSD
                                           : ZYDIS_MNEMONIC_VMOVUPS;
    return size == 64 || is_high(number) ? encode(move, {target, no_mask, memory})
                                         : encode(move, {target, memory});
}

Code use_address(Bytes instruction, AddressUse use) {
    std::optional<Rewriting> made = Rewriting::of(instruction);
    if (!made ||
        (made->old.facts.attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS)) != 0)
        return std::nullopt;
    const auto of_size = [&](ZyanU16 size) {
        Operand memory = made->memory();
        memory.mem.size = size;
        return memory;
    };
    switch (use) {
        case AddressUse::prefetch: return encode(ZYDIS_MNEMONIC_PREFETCHT0, {of_size(1)});
        case AddressUse::flush: return encode(ZYDIS_MNEMONIC_CLFLUSH, {of_size(64)});
        case AddressUse::invert_byte: return encode(ZYDIS_MNEMONIC_NOT, {of_size(1)});
        default: return encode(ZYDIS_MNEMONIC_LEA, {register_operand(ZYDIS_REGCLASS_GPR64, 0), of_size(8)});
    }
}

Code define_register(Register target, std::optional<Register> source, bool has_avx) {
    if (target < first_vector_register) {
        Operand one{ZYDIS_OPERAND_TYPE_IMMEDIATE};
        one.imm.u = 1;
        return encode(ZYDIS_MNEMONIC_MOV, {register_operand(ZYDIS_REGCLASS_GPR32, target), one});
    }
    if (target >= first_mask_register) return std::nullopt;
    const ZydisRegisterClass kind = is_high(target) ? ZYDIS_REGCLASS_ZMM : ZYDIS_REGCLASS_XMM;
    const Operand own = register_operand(kind, target);
    const Operand other = register_operand(kind, source.value_or(target));
    if (is_high(target))
        return source ? encode(ZYDIS_MNEMONIC_VMOVAPS, {own, no_mask, other})
                      : encode(ZYDIS_MNEMONIC_VPXORD, {own, no_mask, own, own});
    if (source) return encode(has_avx ? ZYDIS_MNEMONIC_VMOVAPS : ZYDIS_MNEMONIC_MOVAPS, {own, other});
    return has_avx ? encode(ZYDIS_MNEMONIC_VXORPS, {own, own, own})
                   : encode(ZYDIS_MNEMONIC_XORPS, {own, own});
}

Code load_vector(Register target, bool has_avx) {
    return encode(has_avx ? ZYDIS_MNEMONIC_VMOVUPS : ZYDIS_MNEMONIC_MOVUPS,
                  {register_operand(ZYDIS_REGCLASS_XMM, target), near_memory(16)});
}

}  // namespace mpiprof::x86_64

#else

namespace mpiprof::x86_64 {

// clang-format off
Code with_fixed_address(Bytes /*instruction*/) { return {}; }
Code with_register_operand(Bytes /*instruction*/, Register /*vector*/) { return {}; }
Code load_alone(Bytes /*instruction*/) { return {}; }
Code use_address(Bytes /*instruction*/, AddressUse /*use*/) { return {}; }
Code define_register(Register /*target*/, std::optional<Register> /*source*/, bool /*has_avx*/) { return {}; }
Code load_vector(Register /*target*/, bool /*has_avx*/) { return {}; }
// clang-format on

}  // namespace mpiprof::x86_64

#endif

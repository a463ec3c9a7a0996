// The dataflow of an x86-64 instruction. Only Zydis knows all the registers that one uses without naming
// them.
#include "resolver/code/operations.hpp"

#ifdef MPIPROF_HAS_ZYDIS

#include <algorithm>

#include "resolver/code/zydis_instruction.hpp"

namespace mpiprof {
namespace {

/// Nothing for the instruction pointer, the flags, segments and the like.
std::optional<Register> register_of(ZydisRegister part) {
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    const auto from = [](Register first, ZydisRegister own) {
        return static_cast<Register>(first + ZydisRegisterGetId(own));
    };
    switch (ZydisRegisterGetClass(whole != ZYDIS_REGISTER_NONE ? whole : part)) {
        case ZYDIS_REGCLASS_GPR64: return from(0, whole);
        case ZYDIS_REGCLASS_ZMM: return from(first_vector_register, whole);
        case ZYDIS_REGCLASS_MASK: return from(first_mask_register, part);
        case ZYDIS_REGCLASS_X87:
        case ZYDIS_REGCLASS_MMX: return x87_register;
        default: return std::nullopt;
    }
}

/// `end` is the address behind the instruction.
LinearSum address_in(const ZydisDecodedOperand& operand, std::uint64_t end) {
    LinearSum sum{.constant = operand.mem.disp.value};
    if (operand.mem.base == ZYDIS_REGISTER_RIP) sum.constant += static_cast<std::int64_t>(end);
    if (const auto base = register_of(operand.mem.base)) sum.terms[0] = {*base, 1};
    if (const auto index = register_of(operand.mem.index)) sum.terms[1] = {*index, operand.mem.scale};
    return sum;
}

void add_register_use(Dataflow& flow, const ZydisDecodedOperand& operand) {
    const std::optional<Register> number = register_of(operand.reg.value);
    if (!number) return;
    const bool writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    const bool keeps_a_part = (operand.actions & ZYDIS_OPERAND_ACTION_CONDWRITE) != 0 ||
                              (writes && *number < first_vector_register && operand.size < 32);
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0 || keeps_a_part) flow.reads.set(*number);
    if (writes) flow.writes.set(*number);
}

void add_flag_use(Dataflow& flow, const ZydisAccessedFlags& flags) {
    constexpr ZydisAccessedFlagsMask others =
        ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF | ZYDIS_CPUFLAG_PF;
    const ZydisAccessedFlagsMask changed = flags.modified | flags.set_0 | flags.set_1 | flags.undefined;
    flow.reads[flags_register] = (flags.tested & others) != 0;
    flow.reads[carry_register] = (flags.tested & ZYDIS_CPUFLAG_CF) != 0;
    flow.writes[flags_register] = (changed & others) != 0;
    flow.writes[carry_register] = (changed & ZYDIS_CPUFLAG_CF) != 0;
}

/// As `pxor xmm0, xmm0`, whose result is 0 whatever the register held.
bool clears_register(const ZydisInstruction& instruction) {
    const std::string_view name = ZydisMnemonicGetString(instruction.facts.mnemonic);
    const std::span<const ZydisDecodedOperand> inputs =
        instruction.operands().last(std::min<std::size_t>(2, instruction.operands().size()));
    return (name.find("xor") != std::string_view::npos || name == "sub") && inputs.size() == 2 &&
           inputs[0].type == ZYDIS_OPERAND_TYPE_REGISTER && inputs[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           inputs[0].reg.value == inputs[1].reg.value && inputs[0].size >= 32;
}

/// Widening from 32 bits counts as a move: an index that overflows is no stride.
std::optional<LinearSum> sum_in(const ZydisInstruction& instruction, Register own, std::uint64_t end) {
    const ZydisDecodedOperand& source = instruction.all_operands[1];
    const ZydisDecodedOperand& last =
        instruction.facts.operand_count_visible == 3 ? instruction.all_operands[2] : source;
    const bool has_number = last.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    const bool has_other = source.type == ZYDIS_OPERAND_TYPE_REGISTER && register_of(source.reg.value);
    const Register other = has_other ? register_of(source.reg.value).value_or(0) : Register{};
    const auto plus = [&](std::int64_t own_factor, std::int64_t factor) {
        return LinearSum{{{{own, own_factor}, {other, has_other ? factor : 0}}},
                         has_number ? factor * static_cast<std::int32_t>(last.imm.value.s) : 0};
    };
    if (clears_register(instruction)) return LinearSum{};
    switch (instruction.facts.mnemonic) {
        case ZYDIS_MNEMONIC_LEA: return address_in(source, end);
        case ZYDIS_MNEMONIC_MOV:
        case ZYDIS_MNEMONIC_MOVSXD:
        case ZYDIS_MNEMONIC_CDQE: return plus(0, 1);
        case ZYDIS_MNEMONIC_ADD: return plus(1, 1);
        case ZYDIS_MNEMONIC_SUB: return plus(1, -1);
        case ZYDIS_MNEMONIC_INC: return LinearSum{{{{own, 1}}}, 1};
        case ZYDIS_MNEMONIC_DEC: return LinearSum{{{{own, 1}}}, -1};
        case ZYDIS_MNEMONIC_NEG: return LinearSum{{{{own, -1}}}};
        case ZYDIS_MNEMONIC_SHL:
            return has_number ? std::optional{LinearSum{{{{own, std::int64_t{1} << last.imm.value.u % 32}}}}}
                              : std::nullopt;
        case ZYDIS_MNEMONIC_IMUL:
            return has_number && has_other ? std::optional{LinearSum{{{{other, last.imm.value.s}}}}}
                                           : std::nullopt;
        default: return std::nullopt;
    }
}

void add_sum(Dataflow& flow, const ZydisInstruction& instruction, std::uint64_t end) {
    const ZydisDecodedOperand& first = instruction.all_operands[0];
    const std::optional<Register> own =
        first.type == ZYDIS_OPERAND_TYPE_REGISTER ? register_of(first.reg.value) : std::nullopt;
    if (!own || *own >= first_vector_register || first.size < 32 || !flow.writes[*own]) return;
    const std::optional<LinearSum> sum = sum_in(instruction, *own, end);
    flow.multiplies = !sum && instruction.facts.mnemonic == ZYDIS_MNEMONIC_IMUL;
    if (!sum) return;
    flow.result = own;
    flow.sum = *sum;
    flow.adds_loaded = flow.loads;
}

}  // namespace

std::optional<Dataflow> x86_64_dataflow(Bytes code, std::uint64_t address) {
    const std::optional<ZydisInstruction> instruction = ZydisInstruction::decode(code);
    if (!instruction) return std::nullopt;
    const ZydisDecodedInstruction& facts = instruction->facts;
    Dataflow flow;
    if (facts.mnemonic == ZYDIS_MNEMONIC_NOP || facts.meta.category == ZYDIS_CATEGORY_PREFETCH) return flow;
    for (const ZydisDecodedOperand& operand :
         std::span{instruction->all_operands}.first(facts.operand_count)) {
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) add_register_use(flow, operand);
        if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY ||
            operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
            continue;
        flow.address = address_in(operand, address + facts.length);
        flow.loads = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
        flow.stores = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
        if (operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN) continue;
        flow.reads |= flow.address_registers();
        flow.address.reset();
        flow.loads = flow.stores = false;
    }
    if (clears_register(*instruction)) flow.reads.reset();
    if (facts.cpu_flags != nullptr) add_flag_use(flow, *facts.cpu_flags);
    add_sum(flow, *instruction, address + facts.length);
    if (facts.meta.category == ZYDIS_CATEGORY_CALL) {
        constexpr unsigned not_kept = 0b1111'1100'0111;  // rax, rcx, rdx, rsi, rdi, r8 to r11
        flow.writes =
            RegisterSet{not_kept} | (RegisterSet{}.set() << first_vector_register).reset(x87_register);
    }
    return flow;
}

}  // namespace mpiprof

#else

std::optional<mpiprof::Dataflow> mpiprof::x86_64_dataflow(Bytes /*code*/, std::uint64_t /*address*/) {
    return std::nullopt;
}

#endif

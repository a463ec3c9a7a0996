#ifdef MPIPROF_HAS_ZYDIS

#include "resolver/code/decoders.hpp"
#include "resolver/code/zydis_instruction.hpp"

namespace mpiprof {
namespace {

ZydisDecoder make_zydis_decoder(bool minimal) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, minimal);
    return decoder;
}

std::uint16_t memory_access_size(Bytes code) {
    const std::optional<ZydisInstruction> instruction = ZydisInstruction::decode(code);
    if (!instruction) return 0;
    for (const ZydisDecodedOperand& operand : instruction->operands()) {
        if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_MEM) {
            return operand.size / 8;
        }
    }
    return 0;
}

}  // namespace

std::optional<ZydisInstruction> ZydisInstruction::decode(Bytes code) {
    static const ZydisDecoder decoder = make_zydis_decoder(false);
    ZydisInstruction decoded;
    const ZyanStatus status = ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &decoded.facts,
                                                     decoded.all_operands.data());
    return ZYAN_SUCCESS(status) ? std::optional{decoded} : std::nullopt;
}

std::optional<X86Encoding> read_x86_64_encoding(Bytes code) {
    static const ZydisDecoder decoder = make_zydis_decoder(true);
    ZydisDecodedInstruction instruction;
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &instruction))) {
        return std::nullopt;
    }
    const auto& raw = instruction.raw;
    X86Encoding encoding{.size = instruction.length, .is_nop = instruction.mnemonic == ZYDIS_MNEMONIC_NOP};
    if (raw.imm[0].is_relative) {
        encoding.branch_size = raw.imm[0].size / 8;
    } else if (raw.disp.size == 32 && raw.modrm.mod == 0 && raw.modrm.rm == 5) {
        encoding.displacement = raw.disp.offset;
        encoding.access_size = memory_access_size(code);
    }
    return encoding;
}

std::optional<Disassembly> disassemble_x86_64(Bytes code, std::uint64_t address) {
    const std::optional<ZydisInstruction> decoded = ZydisInstruction::decode(code);
    if (!decoded) return std::nullopt;
    const auto& [instruction, operands] = *decoded;

    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, ZYAN_TRUE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    for (const auto padding : {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
                               ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
        ZydisFormatterSetProperty(&formatter, padding, ZYDIS_PADDING_DISABLED);
    }
    std::array<char, 256> text{};
    ZydisFormatterFormatInstruction(&formatter, &instruction, operands.data(),
                                    instruction.operand_count_visible, text.data(), text.size(), address,
                                    nullptr);
    return Disassembly{text.data(), instruction.length, ZydisISASetGetString(instruction.meta.isa_set)};
}

}  // namespace mpiprof

#endif

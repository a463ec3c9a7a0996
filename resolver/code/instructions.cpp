#include "resolver/code/instructions.hpp"

#include <capstone.h>

#include <algorithm>

#include "resolver/code/decoders.hpp"

namespace mpiprof {

bool can_decode(Architecture architecture) {
    return architecture == Architecture::x86_64 || architecture == Architecture::aarch64;
}

std::vector<Instruction> decode_function(Architecture architecture, Bytes code, std::uint64_t address) {
    if (architecture == Architecture::x86_64) return decode_x86_64(code, address);
    if (architecture == Architecture::aarch64) return decode_aarch64(code, address);
    return {};
}

std::uint64_t fold_hash(std::uint64_t hash, Bytes bytes) {
    hash += bytes.size();
    for (Cursor cursor{bytes}; !cursor.at_end();) {
        std::uint64_t word = 0;
        const Bytes piece = cursor.take(std::min(cursor.remaining(), sizeof word));
        std::memcpy(&word, piece.data(), piece.size());
        hash = fold_hash(hash, word);
    }
    return hash;
}

std::optional<Disassembly> disassemble(Architecture architecture, Bytes code, std::uint64_t address) {
    if (architecture == Architecture::x86_64) return disassemble_x86_64(code, address);
    if (architecture != Architecture::aarch64) return std::nullopt;
    thread_local CapstoneDecoder decoder{Architecture::aarch64};
    return decoder.disassemble(code, address);
}

CapstoneDecoder::CapstoneDecoder(Architecture architecture) {
    const cs_err error = architecture == Architecture::x86_64 ? cs_open(CS_ARCH_X86, CS_MODE_64, &handle_)
                                                              : cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &handle_);
    if (error != CS_ERR_OK) return;  // a Capstone that was built without this architecture
    cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    instruction_ = cs_malloc(handle_);
}

CapstoneDecoder::~CapstoneDecoder() {
    if (instruction_ != nullptr) cs_free(instruction_, 1);
    cs_close(&handle_);
}

const cs_insn* CapstoneDecoder::decode(Bytes code, std::uint64_t address) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(code.data());
    std::size_t size = code.size();
    const bool known =
        instruction_ != nullptr && cs_disasm_iter(handle_, &bytes, &size, &address, instruction_);
    return known ? instruction_ : nullptr;
}

std::optional<Disassembly> CapstoneDecoder::disassemble(Bytes code, std::uint64_t address) {
    const cs_insn* instruction = decode(code, address);
    if (instruction == nullptr) return std::nullopt;
    std::string text = instruction->mnemonic;
    if (instruction->op_str[0] != '\0') text.append(" ").append(instruction->op_str);
    return Disassembly{text, instruction->size};
}

}  // namespace mpiprof

#include "resolver/code/capstone_decoder.hpp"

#include <capstone.h>

#include "resolver/bytes/late_library.hpp"

#define CAPSTONE(function) MPIPROF_LATE(libcapstone, function)

namespace mpiprof {
namespace {

const LateLibrary& libcapstone() {
    static const LateLibrary library{MPIPROF_LATE_NAMES};
    return library;
}

}  // namespace

CapstoneDecoder::CapstoneDecoder(Architecture architecture) {
    const cs_err error = architecture == Architecture::x86_64
                             ? CAPSTONE(cs_open)(CS_ARCH_X86, CS_MODE_64, &handle_)
                             : CAPSTONE(cs_open)(CS_ARCH_ARM64, CS_MODE_ARM, &handle_);
    if (error != CS_ERR_OK) return;  // a Capstone that was built without this architecture
    CAPSTONE(cs_option)(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    instruction_ = CAPSTONE(cs_malloc)(handle_);
}

CapstoneDecoder::~CapstoneDecoder() {
    if (instruction_ != nullptr) CAPSTONE(cs_free)(instruction_, 1);
    CAPSTONE(cs_close)(&handle_);
}

const cs_insn* CapstoneDecoder::decode(Bytes code, std::uint64_t address) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(code.data());
    std::size_t size = code.size();
    const bool known =
        instruction_ != nullptr && CAPSTONE(cs_disasm_iter)(handle_, &bytes, &size, &address, instruction_);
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

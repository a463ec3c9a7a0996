#include "wrappers/unwind/loaded_code.hpp"

#include <elf.h>

#include <algorithm>

namespace mpiprof {
namespace {

bool is_elf_header(const Elf64_Ehdr& header) {
    return std::equal(header.e_ident, header.e_ident + SELFMAG, ELFMAG) &&
           header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_phentsize == sizeof(Elf64_Phdr);
}

}  // namespace

std::optional<LoadedCode> read_loaded_code(const ThreadMemory& memory, Word header) {
    const std::optional<Elf64_Ehdr> elf = memory.read<Elf64_Ehdr>(header);
    if (!elf || !is_elf_header(*elf)) return std::nullopt;
    std::optional<Word> bias;
    LoadedCode code{.begin = ~Word{0}, .header = header};
    for (FieldReader headers{memory.bytes_at(header + elf->e_phoff, elf->e_phnum * sizeof(Elf64_Phdr))};
         !headers.at_end();) {
        const auto part = headers.read<Elf64_Phdr>();
        if (part.p_type == PT_LOAD && !bias) bias = header - (part.p_vaddr - part.p_offset);
        if (!bias) continue;
        const Word start = *bias + part.p_vaddr;
        if (part.p_type == PT_DYNAMIC) code.dynamic_section = start;
        if (part.p_type == PT_GNU_EH_FRAME)
            code.table = read_search_table(memory, start, part.p_memsz).value_or(SearchTable{});
        if (part.p_type != PT_LOAD || (part.p_flags & PF_X) == 0) continue;
        code.begin = std::min(code.begin, start);
        code.end = std::max(code.end, start + part.p_memsz);
    }
    if (!bias || code.begin >= code.end) return std::nullopt;
    code.bias = *bias;
    return code;
}

std::uint64_t fingerprint_of(const ThreadMemory& memory, const LoadedCode& code) {
    constexpr std::size_t size_with_notes = 1024;
    std::uint64_t hash = 0;
    for (FieldReader words{memory.bytes_at(code.header, size_with_notes)}; !words.at_end();)
        hash = hash * 0x100000001b3 + words.read<Word>();
    return hash;
}

Word entry_of(const ThreadMemory& memory, const LoadedCode& code) {
    return code.bias + memory.read<Elf64_Ehdr>(code.header).value_or(Elf64_Ehdr{}).e_entry;
}

}  // namespace mpiprof

#include "resolver/elf/relocations.hpp"

#include <elf.h>

namespace mpiprof {
namespace {

/// SHT_RELR, which the headers of glibc before 2.36 lack.
constexpr std::uint32_t packed_relocations_type = 19;

Relocation::Kind x86_64_relocation_kind(std::uint64_t type) {
    switch (type) {
        case R_X86_64_64:
        case R_X86_64_RELATIVE:
        case R_X86_64_IRELATIVE:
        case R_X86_64_GLOB_DAT:
        case R_X86_64_JUMP_SLOT: return Relocation::Kind::pointer;
        case R_X86_64_PC32:
        case R_X86_64_PLT32: return Relocation::Kind::distance;
        case R_X86_64_GOTPCREL:
        case R_X86_64_GOTPCRELX:
        case R_X86_64_REX_GOTPCRELX: return Relocation::Kind::slot;
        default: return Relocation::Kind::other;
    }
}

Relocation::Kind aarch64_relocation_kind(std::uint64_t type) {
    switch (type) {
        case R_AARCH64_ABS64:
        case R_AARCH64_RELATIVE:
        case R_AARCH64_IRELATIVE:
        case R_AARCH64_GLOB_DAT:
        case R_AARCH64_JUMP_SLOT: return Relocation::Kind::pointer;
        case R_AARCH64_CALL26:
        case R_AARCH64_JUMP26:
        case R_AARCH64_CONDBR19:
        case R_AARCH64_TSTBR14:
        case R_AARCH64_LD_PREL_LO19:
        case R_AARCH64_ADR_PREL_LO21:
        case R_AARCH64_ADD_ABS_LO12_NC:
        case R_AARCH64_LDST8_ABS_LO12_NC:
        case R_AARCH64_LDST16_ABS_LO12_NC:
        case R_AARCH64_LDST32_ABS_LO12_NC:
        case R_AARCH64_LDST64_ABS_LO12_NC:
        case R_AARCH64_LDST128_ABS_LO12_NC: return Relocation::Kind::operand;
        case R_AARCH64_GOT_LD_PREL19:
        case R_AARCH64_LD64_GOT_LO12_NC:
        case R_AARCH64_LD64_GOTPAGE_LO15: return Relocation::Kind::slot;
        default: return Relocation::Kind::other;
    }
}

void add_listed_relocations(const ElfFile& file, Bytes table, std::size_t section,
                            std::vector<Relocation>& all) {
    const auto kind_of =
        file.architecture() == Architecture::x86_64 ? x86_64_relocation_kind : aarch64_relocation_kind;
    for (Cursor cursor{table}; !cursor.at_end();) {
        const auto entry = cursor.read<Elf64_Rela>();
        all.push_back({kind_of(ELF64_R_TYPE(entry.r_info)), section, entry.r_offset,
                       ELF64_R_SYM(entry.r_info), static_cast<std::uint64_t>(entry.r_addend)});
    }
}

/// An even entry is a place; an odd one has a bit for each of the 63 words that follow.
void add_packed_relocations(const ElfFile& file, Bytes table, std::vector<Relocation>& all) {
    const auto add = [&](std::uint64_t place) {
        Cursor stored{file.bytes_at({ElfAddress{place}, ElfAddress{place + 8}})};
        all.push_back(
            {.kind = Relocation::Kind::pointer, .place = place, .addend = stored.read<std::uint64_t>()});
    };
    std::uint64_t last = 0;
    for (Cursor cursor{table}; !cursor.at_end();) {
        const auto entry = cursor.read<std::uint64_t>();
        if (entry % 2 == 0) {
            add(last = entry);
            continue;
        }
        for (unsigned bit = 1; bit < 64; ++bit) {
            last += 8;
            if ((entry >> bit & 1U) != 0) add(last);
        }
    }
}

}  // namespace

std::vector<Relocation> read_relocations(const ElfFile& file) {
    Cursor headers{file.image()};
    const auto header = headers.read<Elf64_Ehdr>();
    if (header.e_ident[EI_CLASS] != ELFCLASS64) throw MalformedInput{"it is not a 64-bit file"};
    headers.seek(header.e_shoff);

    const std::span<const Section> sections = file.sections();
    std::vector<Relocation> all;
    for (const Section& section : sections) {
        const auto raw = headers.read<Elf64_Shdr>();
        const bool wanted = file.kind() == ElfKind::relocatable
                                ? raw.sh_info < sections.size() && sections[raw.sh_info].allocated
                                : section.allocated;
        if (!wanted) continue;
        if (raw.sh_type == SHT_RELA) add_listed_relocations(file, file.contents(section), raw.sh_info, all);
        if (raw.sh_type == packed_relocations_type) add_packed_relocations(file, file.contents(section), all);
    }
    return all;
}

}  // namespace mpiprof

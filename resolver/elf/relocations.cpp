#include "resolver/elf/relocations.hpp"

#include <elf.h>

#include <algorithm>
#include <iterator>
#include <optional>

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

/// An IFUNC: the loader calls the function at the addend, and fills the slot with the result.
bool calls_resolver(const Elf64_Rela& relocation) {
    const std::uint64_t type = ELF64_R_TYPE(relocation.r_info);
    return type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE;
}

bool fills_slot(const Elf64_Rela& relocation) {
    const std::uint64_t type = ELF64_R_TYPE(relocation.r_info);
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
           type == R_AARCH64_GLOB_DAT || calls_resolver(relocation);
}

}  // namespace

std::vector<Relocation> read_relocations(const ElfFile& file) {
    Cursor headers{file.image()};
    const auto header = headers.read<Elf64_Ehdr>();
    if (header.e_ident[EI_CLASS] != ELFCLASS64) throw MalformedInput{"it is not a 64-bit file"};
    headers.seek(header.e_shoff);

    const std::span<const ElfSection> sections = file.sections();
    std::vector<Relocation> all;
    for (const ElfSection& section : sections) {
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

bool is_plt(const ElfSection& section) {
    return section.executable && (section.name.starts_with(".plt") || section.name == ".iplt");
}

bool lies_in_plt(const ElfFile& file, ElfAddress address) {
    return std::ranges::any_of(file.sections(), [&](const ElfSection& section) {
        return value(address) - value(section.address) < section.size && is_plt(section);
    });
}

PltStubs::PltStubs(const ElfFile& file) : file_{file} {
    for (const ElfSection& section : file.sections()) {
        if (!is_plt(section)) continue;
        if (file.architecture() == Architecture::x86_64)
            add_x86_64_stubs(file.contents(section), value(section.address));
        if (file.architecture() == Architecture::aarch64)
            add_aarch64_stubs(file.contents(section), value(section.address));
    }
    const auto start = [](const Stub& stub) { return stub.range.begin; };
    if (!std::ranges::is_sorted(stubs_, {}, start)) std::ranges::sort(stubs_, {}, start);

    for (const std::string_view name : {".rela.dyn", ".rela.plt", ".rela.iplt"}) {
        const ElfSection* const section = file.section(name);
        if (section == nullptr) continue;
        for (Cursor entries{file.contents(*section)}; entries.remaining() >= sizeof(Elf64_Rela);) {
            const auto relocation = entries.read<Elf64_Rela>();
            if (fills_slot(relocation)) by_slot_.push_back(relocation);
            if (name == ".rela.plt") by_number_.push_back(relocation);
        }
    }
    std::ranges::stable_sort(by_slot_, {}, &Elf64_Rela::r_offset);
    if (std::ranges::none_of(by_slot_, calls_resolver)) return;
    std::ranges::copy_if(file.symbols(), std::back_inserter(resolvers_), &ElfSymbol::is_resolver);
    std::ranges::copy_if(file.dynamic_symbols(), std::back_inserter(resolvers_), &ElfSymbol::is_resolver);
}

void PltStubs::add_x86_64_stubs(Bytes code, std::uint64_t start) {
    const bool are_short = code.size() >= 8 && as_text(code.subspan(6, 2)) == "\x66\x90";  // jmp, then a nop
    const std::size_t size = are_short ? 8 : 16;
    for (std::size_t offset = 0; code.size() - offset >= size; offset += size) {
        const Bytes stub = code.subspan(offset, size);
        const AddressRange range{ElfAddress{start + offset}, ElfAddress{start + offset + size}};
        Cursor cursor{stub};
        const auto passes = [&](std::string_view opcode) {
            const bool is_next = as_text(stub.subspan(cursor.position())).starts_with(opcode);
            if (is_next) cursor.skip(opcode.size());
            return is_next;
        };
        passes("\xf3\x0f\x1e\xfa");          // endbr64
        passes("\xf2");                      // bnd
        const bool pushes = passes("\x68");  // push $number, for lazy binding
        if ((!pushes && !passes("\xff\x25")) || cursor.remaining() < 4) continue;  // jmp *slot(%rip)
        const std::int64_t operand = cursor.read<std::int32_t>();
        if (pushes) {
            stubs_.push_back({.range = range, .number = static_cast<std::uint32_t>(operand)});
        } else {
            stubs_.push_back(
                {range, start + offset + cursor.position() + static_cast<std::uint64_t>(operand)});
        }
    }
}

/// A stub is `[bti c]; adrp x16, page; ldr x17, [x16, offset]; ...; br x17`.
void PltStubs::add_aarch64_stubs(Bytes code, std::uint64_t start) {
    constexpr std::uint32_t bti_c = 0xd503245f;
    constexpr std::uint32_t br_x17 = 0xd61f0220;
    std::uint64_t begin = 0;
    std::uint64_t slot = 0;
    std::uint32_t before = 0;
    for (Cursor cursor{code}; cursor.remaining() >= sizeof before;) {
        const std::uint64_t address = start + cursor.position();
        const auto word = cursor.read<std::uint32_t>();
        if ((word & 0x9f00001f) == 0x90000010) {
            const std::uint32_t pages = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3);
            const std::int64_t distance = std::int64_t{static_cast<std::int32_t>(pages << 11)} * 2;
            slot = (address & ~std::uint64_t{0xfff}) + static_cast<std::uint64_t>(distance);
            begin = before == bti_c ? address - sizeof word : address;
        } else if ((word & 0xffc003ff) == 0xf9400211) {
            slot += std::uint64_t{word >> 10 & 0xfff} * 8;
        } else if (word == br_x17) {
            stubs_.push_back({{ElfAddress{begin}, ElfAddress{address + sizeof word}}, slot});
        }
        before = word;
    }
}

std::optional<PltStub> PltStubs::at(ElfAddress address) const {
    const auto behind =
        std::ranges::upper_bound(stubs_, address, {}, [](const Stub& stub) { return stub.range.begin; });
    if (behind == stubs_.begin() || !behind[-1].range.contains(address)) return std::nullopt;
    const Stub& stub = behind[-1];

    std::string_view target;
    if (stub.number) {
        if (*stub.number < by_number_.size()) target = target_of(by_number_[*stub.number]);
    } else {
        const auto relocation = std::ranges::lower_bound(by_slot_, stub.slot, {}, &Elf64_Rela::r_offset);
        if (relocation != by_slot_.end() && relocation->r_offset == stub.slot)
            target = target_of(*relocation);
    }
    return target.empty() ? std::nullopt : std::optional{PltStub{stub.range, target}};
}

std::string_view PltStubs::target_of(const Elf64_Rela& relocation) const {
    if (!calls_resolver(relocation)) {
        const std::vector<ElfSymbol>& symbols = file_.dynamic_symbols();
        const std::uint64_t index = ELF64_R_SYM(relocation.r_info);
        return index < symbols.size() ? symbols[index].name : "";
    }
    std::string_view shortest;
    for (const ElfSymbol& resolver : resolvers_) {
        if (value(resolver.address) != static_cast<std::uint64_t>(relocation.r_addend)) continue;
        if (shortest.empty() || resolver.name.size() < shortest.size()) shortest = resolver.name;
    }
    return shortest;
}

}  // namespace mpiprof

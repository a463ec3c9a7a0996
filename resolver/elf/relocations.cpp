#include "resolver/elf/relocations.hpp"

#include <elf.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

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

/// The function whose address the loader writes to each slot of the global offset table.
class SlotTargets {
public:
    explicit SlotTargets(const ElfFile& file) : symbols_{file.dynamic_symbols()} {
        add_resolvers(file.symbols());
        add_resolvers(symbols_);
        for (const std::string_view name : {".rela.plt", ".rela.iplt", ".rela.dyn"}) {
            const Section* const section = file.section(name);
            if (section == nullptr) continue;
            for (Cursor entries{file.contents(*section)}; entries.remaining() >= sizeof(Elf64_Rela);) {
                const auto relocation = entries.read<Elf64_Rela>();
                const std::string_view target = target_of(relocation);
                if (!target.empty()) by_slot_.try_emplace(relocation.r_offset, target);
                if (name == ".rela.plt") by_number_.push_back(target);
            }
        }
    }

    std::string_view at(std::uint64_t slot) const {
        const auto found = by_slot_.find(slot);
        return found == by_slot_.end() ? "" : found->second;
    }

    std::string_view numbered(std::uint32_t number) const {
        return number < by_number_.size() ? by_number_[number] : "";
    }

private:
    void add_resolvers(const std::vector<ElfSymbol>& table) {
        for (const ElfSymbol& symbol : table) {
            if (!symbol.is_resolver) continue;
            std::string_view& shortest = resolvers_[value(symbol.address)];
            if (shortest.empty() || symbol.name.size() < shortest.size()) shortest = symbol.name;
        }
    }

    std::string_view target_of(const Elf64_Rela& relocation) const {
        const std::uint64_t type = ELF64_R_TYPE(relocation.r_info);
        if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
            const auto resolver = resolvers_.find(static_cast<std::uint64_t>(relocation.r_addend));
            return resolver == resolvers_.end() ? "" : resolver->second;
        }
        const std::uint64_t index = ELF64_R_SYM(relocation.r_info);
        return index < symbols_.size() ? symbols_[index].name : "";
    }

    const std::vector<ElfSymbol>& symbols_;
    std::unordered_map<std::uint64_t, std::string_view> resolvers_;
    std::unordered_map<std::uint64_t, std::string_view> by_slot_;
    std::vector<std::string_view> by_number_;
};

std::string_view x86_64_stub_target(Bytes stub, std::uint64_t address, const SlotTargets& targets) {
    Cursor cursor{stub};
    const auto passes = [&](std::string_view opcode) {
        const bool is_next = as_text(stub.subspan(cursor.position())).starts_with(opcode);
        if (is_next) cursor.skip(opcode.size());
        return is_next;
    };
    passes("\xf3\x0f\x1e\xfa");                                                 // endbr64
    if (passes("\x68")) return targets.numbered(cursor.read<std::uint32_t>());  // push, for lazy binding
    passes("\xf2");                                                             // bnd
    if (!passes("\xff\x25")) return {};                                         // jmp *slot(%rip)
    const std::int64_t distance = cursor.read<std::int32_t>();
    return targets.at(address + cursor.position() + static_cast<std::uint64_t>(distance));
}

void add_x86_64_stubs(Bytes code, std::uint64_t start, const SlotTargets& targets,
                      std::vector<PltStub>& stubs) {
    const bool are_short = code.size() >= 8 && as_text(code.subspan(6, 2)) == "\x66\x90";  // jmp, then a nop
    const std::size_t size = are_short ? 8 : 16;
    for (Cursor cursor{code}; cursor.remaining() >= size;) {
        const std::uint64_t address = start + cursor.position();
        const std::string_view target = x86_64_stub_target(cursor.take(size), address, targets);
        if (!target.empty()) stubs.push_back({{ElfAddress{address}, ElfAddress{address + size}}, target});
    }
}

/// A stub is `[bti c]; adrp x16, page; ldr x17, [x16, offset]; ...; br x17`.
void add_aarch64_stubs(Bytes code, std::uint64_t start, const SlotTargets& targets,
                       std::vector<PltStub>& stubs) {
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
        } else if (word == br_x17 && !targets.at(slot).empty()) {
            stubs.push_back({{ElfAddress{begin}, ElfAddress{address + sizeof word}}, targets.at(slot)});
        }
        before = word;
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

bool is_plt(const Section& section) {
    return section.executable && (section.name.starts_with(".plt") || section.name == ".iplt");
}

bool lies_in_plt(const ElfFile& file, ElfAddress address) {
    return std::ranges::any_of(file.sections(), [&](const Section& section) {
        return value(address) - value(section.address) < section.size && is_plt(section);
    });
}

std::vector<PltStub> plt_stubs(const ElfFile& file) {
    const bool is_x86_64 = file.architecture() == Architecture::x86_64;
    if (!is_x86_64 && file.architecture() != Architecture::aarch64) return {};
    const SlotTargets targets{file};
    std::vector<PltStub> stubs;
    for (const Section& section : file.sections()) {
        if (!is_plt(section)) continue;
        (is_x86_64 ? add_x86_64_stubs : add_aarch64_stubs)(file.contents(section), value(section.address),
                                                           targets, stubs);
    }
    return stubs;
}

}  // namespace mpiprof

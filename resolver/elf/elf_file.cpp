#include "resolver/elf/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <gelf.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "resolver/elf/elf_handle.hpp"
#include "resolver/elf/entry_table.hpp"

namespace mpiprof {
namespace {

Bytes slice_of(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
    if (offset > bytes.size() || size > bytes.size() - offset) return {};
    return bytes.subspan(offset, size);
}

}  // namespace

std::string hex_digits(Bytes bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const std::byte byte : bytes) {
        text += digits[std::to_integer<std::size_t>(byte >> 4)];
        text += digits[std::to_integer<std::size_t>(byte) & 0xfU];
    }
    return text;
}

struct ElfFile::State {
    std::string path;
    ElfHandle elf;
    Bytes image = elf.image();
    GElf_Ehdr header{};
    std::string build_id;
    std::vector<Segment> segments;
    std::vector<ElfSection> sections;
    EntryTable symbols;
    EntryTable dynamic_symbols;
    EntryTable dynamic;
    std::optional<DebugLink> debug_link;

    std::once_flag exports_read;
    std::vector<ElfSymbol> exports;

    std::mutex unpacking;
    std::map<std::size_t, SectionBytes> unpacked;

    State(std::string name, ElfHandle handle) : path{std::move(name)}, elf{std::move(handle)} {
        gelf_getehdr(elf.get(), &header);
        read_sections();
        read_segments();
        read_identity();
    }

    void read_sections() {
        std::size_t names = 0;
        if (elf_getshdrstrndx(elf.get(), &names) != 0) return;
        sections.reserve(header.e_shnum);
        for (Elf_Scn* section = elf_getscn(elf.get(), 0); section;
             section = elf_nextscn(elf.get(), section)) {
            GElf_Shdr raw;
            if (gelf_getshdr(section, &raw) == nullptr) return;
            const char* const found = elf_strptr(elf.get(), names, raw.sh_name);
            const std::string_view name = found != nullptr ? found : "";
            sections.push_back(
                {.index = elf_ndxscn(section),
                 .name = std::string{name},
                 .address = ElfAddress{raw.sh_addr},
                 .offset = FileOffset{raw.sh_offset},
                 .size = raw.sh_size,
                 .allocated = (raw.sh_flags & SHF_ALLOC) != 0,
                 .executable = (raw.sh_flags & SHF_EXECINSTR) != 0,
                 .has_bytes = raw.sh_type != SHT_NOBITS && raw.sh_type != SHT_NULL &&
                              !slice_of(image, raw.sh_offset, raw.sh_size).empty(),
                 .compressed = (raw.sh_flags & SHF_COMPRESSED) != 0 || name.starts_with(".zdebug")});
            if (raw.sh_type == SHT_SYMTAB) attach(symbols, section, raw);
            if (raw.sh_type == SHT_DYNSYM) attach(dynamic_symbols, section, raw);
            if (raw.sh_type == SHT_DYNAMIC) attach(dynamic, section, raw);
            if (raw.sh_type == SHT_SYMTAB_SHNDX) symbols.large_indexes = elf_getdata(section, nullptr);
        }
    }

    void attach(EntryTable& table, Elf_Scn* section, const GElf_Shdr& raw) const {
        GElf_Shdr strings;
        if (gelf_getshdr(elf_getscn(elf.get(), raw.sh_link), &strings) == nullptr) return;
        if (strings.sh_type != SHT_STRTAB) return;
        table.entries = elf_getdata(section, nullptr);
        table.strings = slice_of(image, strings.sh_offset, strings.sh_size);
    }

    void read_segments() {
        std::optional<GElf_Phdr> dynamic_segment;
        GElf_Phdr raw;
        for (int index = 0; gelf_getphdr(elf.get(), index, &raw) != nullptr; ++index) {
            if (raw.p_type == PT_DYNAMIC) dynamic_segment = raw;
            if (raw.p_type != PT_LOAD) continue;
            segments.push_back(
                {FileOffset{raw.p_offset}, ElfAddress{raw.p_vaddr}, raw.p_filesz, (raw.p_flags & PF_X) != 0});
        }
        if (sections.empty() && dynamic_segment) attach_dynamic_segment(*dynamic_segment);
    }

    /// The loader needs no section headers, and some files have none.
    void attach_dynamic_segment(const GElf_Phdr& segment) {
        if (slice_of(image, segment.p_offset, segment.p_filesz).empty()) return;
        dynamic.entries = elf_getdata_rawchunk(elf.get(), static_cast<std::int64_t>(segment.p_offset),
                                               segment.p_filesz, ELF_T_DYN);
        std::uint64_t address = 0;
        std::uint64_t size = 0;
        GElf_Dyn entry;
        for (int index = 0; gelf_getdyn(dynamic.entries, index, &entry) != nullptr; ++index) {
            if (entry.d_tag == DT_STRTAB) address = entry.d_un.d_ptr;
            if (entry.d_tag == DT_STRSZ) size = entry.d_un.d_val;
        }
        dynamic.strings = loaded_bytes({ElfAddress{address}, ElfAddress{address + size}});
    }

    void read_identity() {
        const void* bits = nullptr;
        if (const ssize_t size = dwelf_elf_gnu_build_id(elf.get(), &bits); size > 0) {
            build_id = hex_digits({static_cast<const std::byte*>(bits), static_cast<std::size_t>(size)});
        }
        GElf_Word crc = 0;
        if (const char* const name = dwelf_elf_gnu_debuglink(elf.get(), &crc))
            debug_link = DebugLink{name, crc};
    }

    Bytes loaded_bytes(AddressRange range) const {
        for (const Segment& segment : segments) {
            const Bytes whole = slice_of(image, value(segment.offset), segment.file_size);
            const Bytes part = slice_of(whole, value(range.begin) - value(segment.address), range.size());
            if (!part.empty()) return part;
        }
        return {};
    }
};

ElfFile::ElfFile(std::unique_ptr<State> state) : state_{std::move(state)} {}

ElfFile::~ElfFile() = default;

std::shared_ptr<const ElfFile> ElfFile::open(const std::string& path) {
    return std::shared_ptr<const ElfFile>{new ElfFile{std::make_unique<State>(path, ElfHandle{path})}};
}

std::shared_ptr<const ElfFile> ElfFile::from_memory(std::vector<std::byte> image, std::string name) {
    ElfHandle handle{std::move(image), name};
    return std::shared_ptr<const ElfFile>{
        new ElfFile{std::make_unique<State>(std::move(name), std::move(handle))}};
}

const std::string& ElfFile::path() const {
    return state_->path;
}

Bytes ElfFile::image() const {
    return state_->image;
}

ElfKind ElfFile::kind() const {
    switch (state_->header.e_type) {
        case ET_EXEC: return ElfKind::executable;
        case ET_DYN: return ElfKind::shared_object;
        case ET_REL: return ElfKind::relocatable;
        default: return ElfKind::other;
    }
}

Architecture ElfFile::architecture() const {
    switch (state_->header.e_machine) {
        case EM_X86_64: return Architecture::x86_64;
        case EM_AARCH64: return Architecture::aarch64;
        case EM_386: return Architecture::x86;
        case EM_ARM: return Architecture::arm;
        default: return Architecture::unknown;
    }
}

const std::string& ElfFile::build_id() const {
    return state_->build_id;
}

std::span<const Segment> ElfFile::segments() const {
    return state_->segments;
}

std::span<const ElfSection> ElfFile::sections() const {
    return state_->sections;
}

const ElfSection* ElfFile::section(std::string_view name) const {
    for (const ElfSection& candidate : sections()) {
        if (candidate.name == name) return &candidate;
        const bool old_spelling = candidate.name.starts_with(".zdebug") && name.starts_with(".debug");
        if (old_spelling && std::string_view{candidate.name}.substr(2) == name.substr(1)) return &candidate;
    }
    return nullptr;
}

SectionBytes ElfFile::read(const ElfSection& section) const {
    if (!section.has_bytes) return {};
    const Bytes stored = slice_of(image(), value(section.offset), section.size);
    if (!section.compressed) return {stored, nullptr};
    if (section.name.starts_with(".zdebug")) return unpack_gnu_section(stored);
    return unpack_section(stored, state_->header.e_ident[EI_CLASS] == ELFCLASS64);
}

Bytes ElfFile::contents(const ElfSection& section) const {
    if (!section.compressed) return read(section).bytes;
    const std::lock_guard lock{state_->unpacking};
    const auto [entry, is_new] = state_->unpacked.try_emplace(section.index);
    try {
        if (is_new) entry->second = read(section);
    } catch (const MalformedInput&) {
        return {};
    }
    return entry->second.bytes;
}

Bytes ElfFile::bytes_at(AddressRange range) const {
    // A separate debug file may keep the segments of the file that ran, without their bytes.
    const bool hollow = std::ranges::any_of(sections(), [&](const ElfSection& part) {
        return part.executable && !part.has_bytes && value(range.begin) - value(part.address) < part.size;
    });
    return hollow ? Bytes{} : state_->loaded_bytes(range);
}

std::vector<ElfSymbol> ElfFile::symbols() const {
    return read_symbols(state_->symbols, architecture());
}

const std::vector<ElfSymbol>& ElfFile::dynamic_symbols() const {
    std::call_once(state_->exports_read,
                   [this] { state_->exports = read_symbols(state_->dynamic_symbols, architecture()); });
    return state_->exports;
}

std::vector<ElfSymbol> ElfFile::exported_code_near(std::span<const ElfAddress> addresses) const {
    return read_code_symbols_near(state_->dynamic_symbols, architecture(), addresses);
}

DynamicInfo ElfFile::dynamic_info() const {
    const EntryTable& table = state_->dynamic;
    DynamicInfo info;
    GElf_Dyn entry;
    for (int index = 0; gelf_getdyn(table.entries, index, &entry) != nullptr && entry.d_tag != DT_NULL;
         ++index) {
        const auto text = [&] { return std::string{table.string_at(entry.d_un.d_val)}; };
        if (entry.d_tag == DT_SONAME) info.soname = text();
        if (entry.d_tag == DT_NEEDED) info.needed.push_back(text());
        if (entry.d_tag == DT_RPATH) info.rpath = text();
        if (entry.d_tag == DT_RUNPATH) info.runpath = text();
    }
    return info;
}

std::optional<DebugLink> ElfFile::debug_link() const {
    return state_->debug_link;
}

std::optional<SupplementLink> ElfFile::supplement_link() const {
    const ElfSection* const link = section(".gnu_debugaltlink");
    if (link == nullptr) return std::nullopt;
    const Bytes bytes = contents(*link);
    const std::size_t end = as_text(bytes).find('\0');
    if (end == std::string_view::npos) return std::nullopt;
    return SupplementLink{std::string{as_text(bytes.first(end))}, hex_digits(bytes.subspan(end + 1))};
}

bool ElfFile::has_code() const {
    if (sections().empty()) {
        return std::ranges::any_of(segments(), [&](const Segment& part) {
            return part.executable && !slice_of(image(), value(part.offset), part.file_size).empty();
        });
    }
    return std::ranges::any_of(sections(),
                               [](const ElfSection& part) { return part.executable && part.has_bytes; });
}

bool ElfFile::has_symbol_table() const {
    return state_->symbols.entries != nullptr;
}

bool ElfFile::has_dwarf() const {
    const ElfSection* const info = section(".debug_info");
    return info != nullptr && info->has_bytes;
}

}  // namespace mpiprof

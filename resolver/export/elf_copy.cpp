// Gives a copy of an ELF file a new symbol table and build-id.
#include <elf.h>

#include <algorithm>
#include <bit>

#include "resolver/export/viewer_files.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

template <class Value>
std::string_view raw_bytes(const Value& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// The fields of the two ELF classes differ in width.
template <class Field>
void assign(Field& field, std::uint64_t value) {
    field = static_cast<Field>(value);
}

std::string build_id_note(std::string_view hex) {
    const Elf32_Nhdr header{sizeof ELF_NOTE_GNU, static_cast<Elf32_Word>(hex.size() / 2), NT_GNU_BUILD_ID};
    std::string note{raw_bytes(header)};
    note.append(ELF_NOTE_GNU, sizeof ELF_NOTE_GNU);
    for (std::size_t i = 0; i + 1 < hex.size(); i += 2) {
        note += static_cast<char>(parse_integer<std::uint8_t>(hex.substr(i, 2), 16).value_or(0));
    }
    note.resize((note.size() + 3) / 4 * 4);
    return note;
}

/// New contents and a new table of sections go to the end of the file. All else keeps its place and number.
template <class FileHeader, class ProgramHeader, class SectionHeader, class Symbol>
class ElfEditor {
public:
    explicit ElfEditor(const ElfFile& file)
        : file_{file}, image_{as_text(file.image())}, header_{Cursor{file.image()}.read<FileHeader>()} {
        Cursor cursor{file.image()};
        cursor.seek(header_.e_shoff);
        for (std::size_t i = 0; i < header_.e_shnum; ++i) sections_.push_back(cursor.read<SectionHeader>());
        if (header_.e_shstrndx >= sections_.size()) throw MalformedInput{"it has no section headers"};
        cursor.seek(sections_[header_.e_shstrndx].sh_offset);
        section_names_ = as_text(cursor.take(sections_[header_.e_shstrndx].sh_size));
    }

    std::string apply(const ElfChanges& changes) && {
        if (!file_.has_code()) restore_offsets(changes.segments);
        put_symbols(changes.functions);
        if (changes.build_id != file_.build_id()) {
            put_section(".note.gnu.build-id", SHT_NOTE, build_id_note(changes.build_id)).sh_addralign = 4;
        }
        assign(sections_[header_.e_shstrndx].sh_offset, append(section_names_));
        assign(sections_[header_.e_shstrndx].sh_size, section_names_.size());
        assign(header_.e_shoff, append(as_text(std::as_bytes(std::span{sections_}))));
        assign(header_.e_shnum, sections_.size());
        image_.replace(0, sizeof header_, raw_bytes(header_));
        return std::move(image_);
    }

private:
    std::uint64_t append(std::string_view contents) {
        image_.resize((image_.size() + 7) / 8 * 8);
        image_ += contents;
        return image_.size() - contents.size();
    }

    /// Replaces the section of this name, or adds one.
    SectionHeader& put_section(std::string_view name, std::uint32_t type, std::string_view contents) {
        const ElfSection* const old = file_.section(name);
        const bool replaces =
            old != nullptr && old->index < sections_.size() && old->index != header_.e_shstrndx;
        SectionHeader& section = replaces ? sections_[old->index] : sections_.emplace_back();
        section = {.sh_type = type, .sh_addralign = 1};
        assign(section.sh_name, section_names_.size());
        section_names_.append(name) += '\0';
        assign(section.sh_offset, append(contents));
        assign(section.sh_size, contents.size());
        return section;
    }

    void put_symbols(std::span<const NamedRange> functions) {
        std::string names(1, '\0');
        std::string table{raw_bytes(Symbol{})};
        for (const NamedRange& function : functions) {
            const auto home = std::ranges::find_if(sections_, [&](const SectionHeader& section) {
                return (section.sh_flags & SHF_EXECINSTR) != 0 &&
                       value(function.range.begin) - section.sh_addr < section.sh_size;
            });
            if (home == sections_.end()) continue;
            Symbol symbol{};
            symbol.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
            assign(symbol.st_name, names.size());
            assign(symbol.st_value, value(function.range.begin));
            assign(symbol.st_size, function.range.size());
            assign(symbol.st_shndx, static_cast<std::uint64_t>(home - sections_.begin()));
            table += raw_bytes(symbol);
            names.append(function.name) += '\0';
        }
        const SectionHeader* const strings = &put_section(".strtab", SHT_STRTAB, names);
        const auto strings_index = static_cast<std::uint32_t>(strings - sections_.data());
        SectionHeader& symbols = put_section(".symtab", SHT_SYMTAB, table);
        symbols.sh_link = strings_index;
        symbols.sh_info = 1;  // the first symbol that is not local
        symbols.sh_entsize = sizeof(Symbol);
        symbols.sh_addralign = alignof(Symbol);
    }

    /// perf turns symbols into file offsets, by the program headers or by the sections.
    void restore_offsets(std::span<const Segment> segments) {
        const auto restore = [&](auto& offset, std::uint64_t address) {
            for (const Segment& segment : segments) {
                const std::uint64_t inside = address - value(segment.address);
                if (segment.executable && inside < segment.file_size)
                    assign(offset, value(segment.offset) + inside);
            }
        };
        for (SectionHeader& section : sections_) {
            if ((section.sh_flags & SHF_EXECINSTR) != 0) restore(section.sh_offset, section.sh_addr);
        }
        Cursor cursor{file_.image()};
        cursor.seek(header_.e_phoff);
        for (std::size_t i = 0; i < header_.e_phnum; ++i) {
            auto segment = cursor.read<ProgramHeader>();
            if (segment.p_type == PT_LOAD) restore(segment.p_offset, segment.p_vaddr);
            image_.replace(cursor.position() - sizeof segment, sizeof segment, raw_bytes(segment));
        }
    }

    const ElfFile& file_;
    std::string image_;
    FileHeader header_;
    std::vector<SectionHeader> sections_;
    std::string section_names_;
};

}  // namespace

std::string changed_copy(const ElfFile& file, const ElfChanges& changes) {
    const auto identity = Cursor{file.image()}.read<Elf32_Ehdr>();
    constexpr int own_order = std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB;
    if (identity.e_ident[EI_DATA] != own_order) throw MalformedInput{"it has the other byte order"};
    if (identity.e_ident[EI_CLASS] == ELFCLASS32) {
        return ElfEditor<Elf32_Ehdr, Elf32_Phdr, Elf32_Shdr, Elf32_Sym>{file}.apply(changes);
    }
    return ElfEditor<Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr, Elf64_Sym>{file}.apply(changes);
}

}  // namespace mpiprof

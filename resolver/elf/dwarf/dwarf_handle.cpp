#include "resolver/elf/dwarf/dwarf_handle.hpp"

#include <gelf.h>

#include <algorithm>
#include <array>

#include "wrappers/message/problem.hpp"

namespace mpiprof {
namespace {

/// Without .gnu_debugaltlink, which libdw would follow to a file that nobody has checked.
constexpr std::array naming_sections{".debug_info",     ".debug_abbrev",   ".debug_str",
                                     ".debug_line",     ".debug_line_str", ".debug_str_offsets",
                                     ".debug_rnglists", ".debug_ranges",   ".debug_addr"};

/// Makes libdw find `bytes` in a section, or no section where they are empty.
void substitute(Elf_Scn* section, Bytes bytes) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) return;
    bool substituted = false;
    // Older versions of libdw read the translated view of a section, newer ones the raw.
    for (const auto view : {elf_getdata, elf_rawdata}) {
        Elf_Data* const data = bytes.empty() ? nullptr : view(section, nullptr);
        if (data == nullptr) continue;
        data->d_buf = const_cast<std::byte*>(bytes.data());
        data->d_size = bytes.size();
        data->d_type = ELF_T_BYTE;
        substituted = true;
    }
    if (!substituted) header.sh_type = SHT_NOBITS;
    header.sh_flags &= ~std::uint64_t{SHF_COMPRESSED};
    gelf_update_shdr(section, &header);
}

bool is_same_image(Bytes one, Bytes other) {
    const std::size_t headers = std::min<std::size_t>(one.size(), 4096);  // they hold the build-id
    return one.size() == other.size() && as_text(one.first(headers)) == as_text(other.first(headers));
}

}  // namespace

DwarfHandle::DwarfHandle(std::shared_ptr<const ElfFile> file, std::vector<std::string>& defects)
    : file_{std::move(file)} {
    // From an open descriptor libdw learns the folder in which to look for .dwo files.
    bool is_on_disk = false;
    try {
        elf_.emplace(file_->path(), [&](const ElfHandle& reopened) {
            is_on_disk = is_same_image(reopened.image(), file_->image());
            if (is_on_disk) begin(reopened, defects);
        });
    } catch (const Error&) {
        is_on_disk = false;
    }
    if (!is_on_disk) {
        begin(elf_.emplace(std::vector(file_->image().begin(), file_->image().end()), file_->path()),
              defects);
    }
}

void DwarfHandle::begin(const ElfHandle& elf, std::vector<std::string>& defects) {
    std::vector<Bytes> contents(file_->sections().size());
    const auto bytes_named = [&](std::string_view name) {
        const ElfSection* const section = file_->section(name);
        return section != nullptr ? contents[section->index] : Bytes{};
    };
    for (const char* const name : naming_sections) {
        if (const ElfSection* const section = file_->section(name))
            contents[section->index] = load(*section, defects);
    }
    line_sections_ = {bytes_named(".debug_line"), bytes_named(".debug_str"), bytes_named(".debug_line_str")};

    for (const ElfSection& section : file_->sections()) {
        if (section.name.find("debug") == std::string::npos) continue;
        substitute(elf_getscn(elf.get(), section.index), contents[section.index]);
    }
    dwarf_.reset(dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr));
}

Bytes DwarfHandle::load(const ElfSection& section, std::vector<std::string>& defects) {
    try {
        const Bytes bytes = loaded_.emplace_back(file_->read(section)).bytes;
        if (section.name.ends_with("_str") && !bytes.empty() && bytes.back() != std::byte{0}) {
            throw MalformedInput{"its last string has no end"};
        }
        return bytes;
    } catch (const MalformedInput& damage) {
        defects.push_back("cannot read " + section.name + " of " + file_->path() + ": " + damage.what());
        return {};
    }
}

}  // namespace mpiprof

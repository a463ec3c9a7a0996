#include "resolver/elf/frame_entries.hpp"

#include <dwarf.h>

namespace mpiprof {
namespace {

constexpr std::uint32_t long_entry_mark = 0xffffffff;
constexpr std::uint8_t pointer_format_bits = 0x0f;

/// Confined to one entry, but its positions are offsets in the section.
Cursor entry_cursor(const FrameSection& section, const FrameEntry& entry) {
    Cursor cursor{section.bytes.first(entry.end)};
    cursor.seek(entry.body);
    return cursor;
}

std::uint64_t read_encoded_number(Cursor& cursor, std::uint8_t encoding, const FrameSection& section) {
    switch (encoding & pointer_format_bits) {
        case DW_EH_PE_absptr:
            return section.address_size == 4 ? cursor.read<std::uint32_t>() : cursor.read<std::uint64_t>();
        case DW_EH_PE_uleb128: return cursor.uleb128();
        case DW_EH_PE_sleb128: return static_cast<std::uint64_t>(cursor.sleb128());
        case DW_EH_PE_udata2: return cursor.read<std::uint16_t>();
        case DW_EH_PE_sdata2: return static_cast<std::uint64_t>(cursor.read<std::int16_t>());
        case DW_EH_PE_udata4: return cursor.read<std::uint32_t>();
        case DW_EH_PE_sdata4: return static_cast<std::uint64_t>(cursor.read<std::int32_t>());
        case DW_EH_PE_udata8:
        case DW_EH_PE_sdata8: return cursor.read<std::uint64_t>();
        default: throw MalformedInput{"a frame entry has an unknown pointer format"};
    }
}

std::uint64_t read_code_address(Cursor& cursor, std::uint8_t encoding, const FrameSection& section) {
    const std::uint64_t here = value(section.address) + cursor.position();
    const std::uint64_t number = read_encoded_number(cursor, encoding, section);
    switch (encoding & ~pointer_format_bits) {
        case DW_EH_PE_absptr: return number;
        case DW_EH_PE_pcrel: return here + number;
        default: throw MalformedInput{"a frame entry has an unknown pointer base"};
    }
}

void read_augmentation(std::string_view letters, Cursor data, const FrameSection& section,
                       CommonFrameEntry& common) {
    for (const char letter : letters) {
        switch (letter) {
            case 'R': common.pointer_encoding = data.read<std::uint8_t>(); break;
            case 'S': common.signal_frame = true; break;
            case 'L': data.skip(1); break;
            case 'P': read_encoded_number(data, data.read<std::uint8_t>(), section); break;
            case 'B':         // AArch64's second key for signing return addresses
            case 'G': break;  // AArch64's tagged stack memory
            default: throw MalformedInput{"a frame entry has an unknown augmentation"};
        }
    }
}

}  // namespace

std::optional<FrameEntry> read_frame_entry(const FrameSection& section, std::size_t offset) {
    Cursor cursor{section.bytes};
    cursor.seek(offset);
    std::uint64_t length = cursor.read<std::uint32_t>();
    const bool is_long = length == long_entry_mark;
    if (is_long) length = cursor.read<std::uint64_t>();
    if (length == 0) return std::nullopt;

    const std::size_t start = cursor.position();
    Cursor content{cursor.take(length)};
    const bool has_long_id = is_long && !section.is_eh_frame;
    const std::uint64_t id = has_long_id ? content.read<std::uint64_t>() : content.read<std::uint32_t>();
    FrameEntry entry{.body = start + content.position(), .end = cursor.position()};
    if (section.is_eh_frame) {
        if (id != 0) entry.common_entry = start - id;
    } else if (id != (has_long_id ? DW_CIE_ID_64 : DW_CIE_ID_32)) {
        entry.common_entry = id;
    }
    return entry;
}

CommonFrameEntry read_common_entry(const FrameSection& section, std::size_t offset) {
    const std::optional<FrameEntry> entry = read_frame_entry(section, offset);
    if (!entry || entry->common_entry) throw MalformedInput{"a frame description has no common entry"};
    Cursor cursor = entry_cursor(section, *entry);
    const auto version = cursor.read<std::uint8_t>();
    const std::string_view augmentation = cursor.c_string();
    if (version >= 4) cursor.skip(2);  // the sizes of an address and of a segment selector

    CommonFrameEntry common;
    common.code_alignment = cursor.uleb128();
    common.data_alignment = cursor.sleb128();
    common.return_register = version == 1 ? cursor.read<std::uint8_t>() : cursor.uleb128();
    common.has_augmentation_data = augmentation.starts_with('z');
    if (common.has_augmentation_data) {
        read_augmentation(augmentation.substr(1), Cursor{cursor.take(cursor.uleb128())}, section, common);
    } else {
        read_augmentation(augmentation, Cursor{{}}, section, common);
    }
    common.program = cursor.take(cursor.remaining());
    return common;
}

FrameDescription read_description(const FrameSection& section, const FrameEntry& entry,
                                  const CommonFrameEntry& common) {
    Cursor cursor = entry_cursor(section, entry);
    const std::uint64_t begin = read_code_address(cursor, common.pointer_encoding, section);
    const std::uint64_t size = read_encoded_number(cursor, common.pointer_encoding, section);
    if (common.has_augmentation_data) cursor.skip(cursor.uleb128());
    return {{ElfAddress{begin}, ElfAddress{begin + size}}, cursor.take(cursor.remaining())};
}

}  // namespace mpiprof

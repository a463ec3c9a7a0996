#include "wrappers/unwind/frame_entries.hpp"

namespace mpiprof {
namespace {

/// DW_EH_PE_*
enum PointerEncoding : std::uint8_t {
    absolute_pointer = 0x00,
    uleb128_pointer = 0x01,
    udata2_pointer = 0x02,
    udata4_pointer = 0x03,
    udata8_pointer = 0x04,
    sleb128_pointer = 0x09,
    sdata2_pointer = 0x0a,
    sdata4_pointer = 0x0b,
    sdata8_pointer = 0x0c,
    pointer_format_bits = 0x0f,
    relative_pointer = 0x10,
};

struct SearchHeader {
    std::uint32_t encodings;
    std::int32_t section;
    std::uint32_t rows;
};

struct SearchRow {
    std::int32_t code;
    std::int32_t description;
};

Word read_encoded_number(FieldReader& reader, std::uint8_t encoding, FrameFormat format) {
    switch (encoding & pointer_format_bits) {
        case absolute_pointer:
            return format.address_size == 4 ? reader.read<std::uint32_t>() : reader.read<Word>();
        case uleb128_pointer: return reader.uleb128();
        case sleb128_pointer: return static_cast<Word>(reader.sleb128());
        case udata2_pointer: return reader.read<std::uint16_t>();
        case sdata2_pointer: return static_cast<Word>(reader.read<std::int16_t>());
        case udata4_pointer: return reader.read<std::uint32_t>();
        case sdata4_pointer: return static_cast<Word>(reader.read<std::int32_t>());
        case udata8_pointer:
        case sdata8_pointer: return reader.read<Word>();
        default: reader.fail(); return 0;
    }
}

bool read_augmentation(std::string_view letters, FieldReader data, FrameFormat format,
                       CommonFrameEntry& common) {
    for (const char letter : letters) {
        switch (letter) {
            case 'R': common.pointer_encoding = data.byte(); break;
            case 'S': common.signal_frame = true; break;
            case 'L': data.byte(); break;
            case 'P': read_encoded_number(data, data.byte(), format); break;
            case 'B':         // AArch64's second key for signing return addresses
            case 'G': break;  // AArch64's tagged stack memory
            default: return false;
        }
    }
    return !data.failed();
}

}  // namespace

std::optional<FrameEntry> read_frame_entry(const ThreadMemory& memory, Word address, FrameFormat format) {
    constexpr std::uint32_t long_entry_mark = 0xffffffff;
    std::uint64_t length = memory.read<std::uint32_t>(address).value_or(0);
    const bool is_long = length == long_entry_mark;
    if (is_long) length = memory.read(address + 4).value_or(0);
    const Word start = address + (is_long ? 12 : 4);
    FieldReader reader{memory.bytes_at(start, length)};

    const bool has_long_id = is_long && !format.is_eh_frame;
    const std::uint64_t id = has_long_id ? reader.read<std::uint64_t>() : reader.read<std::uint32_t>();
    FrameEntry entry{.address = start + reader.position(), .body = reader.take_rest()};
    if (reader.failed() || reader.position() != length) return std::nullopt;
    if (format.is_eh_frame) {
        if (id != 0) entry.common_entry = start - id;
    } else if (id != (has_long_id ? UINT64_MAX : UINT32_MAX)) {
        entry.common_entry = id;
    }
    return entry;
}

std::optional<CommonFrameEntry> read_common_entry(const ThreadMemory& memory, Word address,
                                                  FrameFormat format) {
    const std::optional<FrameEntry> entry = read_frame_entry(memory, address, format);
    if (!entry || entry->common_entry) return std::nullopt;
    FieldReader reader{entry->body};
    const std::uint8_t version = reader.byte();
    std::string_view letters = reader.c_string();
    if (version >= 4) reader.take(2);  // the sizes of an address and of a segment selector

    CommonFrameEntry common;
    common.code_alignment = reader.uleb128();
    common.data_alignment = reader.sleb128();
    common.return_register = version == 1 ? reader.byte() : reader.uleb128();
    common.has_augmentation_data = letters.starts_with('z');
    if (common.has_augmentation_data) letters.remove_prefix(1);
    const FieldReader data{reader.take(common.has_augmentation_data ? reader.uleb128() : 0)};
    common.program = reader.take_rest();
    if (reader.failed() || !read_augmentation(letters, data, format, common)) return std::nullopt;
    return common;
}

std::optional<FrameDescription> read_description(const FrameEntry& entry, const CommonFrameEntry& common,
                                                 FrameFormat format) {
    const unsigned base = common.pointer_encoding & ~unsigned{pointer_format_bits};
    if (base != absolute_pointer && base != relative_pointer) return std::nullopt;
    FieldReader reader{entry.body};
    const Word begin = (base == relative_pointer ? entry.address : 0) +
                       read_encoded_number(reader, common.pointer_encoding, format);
    const Word end = begin + read_encoded_number(reader, common.pointer_encoding, format);
    if (common.has_augmentation_data) reader.take(reader.uleb128());
    // A linker leaves the descriptions of discarded functions at address 0.
    if (reader.failed() || begin == 0 || begin >= end) return std::nullopt;
    return FrameDescription{begin, end, reader.take_rest(), common};
}

std::optional<FrameDescription> read_description(const ThreadMemory& memory, Word address,
                                                 FrameFormat format) {
    const std::optional<FrameEntry> entry = read_frame_entry(memory, address, format);
    if (!entry || !entry->common_entry) return std::nullopt;
    const std::optional<CommonFrameEntry> common = read_common_entry(memory, *entry->common_entry, format);
    return common ? read_description(*entry, *common, format) : std::nullopt;
}

/// Every linker writes the table in one encoding: a count of four bytes, and rows relative to the section.
std::optional<SearchTable> read_search_table(const ThreadMemory& memory, Word address, std::uint64_t size) {
    constexpr std::uint32_t usual_encodings = 0x3b031b01;
    if (size < sizeof(SearchHeader)) return std::nullopt;
    const std::optional<SearchHeader> header = memory.read<SearchHeader>(address);
    if (!header || header->encodings != usual_encodings) return std::nullopt;
    if (header->rows == 0 || header->rows > (size - sizeof(SearchHeader)) / sizeof(SearchRow))
        return std::nullopt;
    return SearchTable{address, header->rows};
}

/// The table only leads to a description. What that covers is read from the description itself.
std::optional<FrameDescription> find_description(const ThreadMemory& memory, SearchTable table, Word address,
                                                 FrameFormat format) {
    const auto row = [&](std::size_t number) {
        const Word place = table.address + sizeof(SearchHeader) + number * sizeof(SearchRow);
        return memory.read<SearchRow>(place).value_or(SearchRow{});
    };
    const auto absolute = [&](std::int64_t distance) { return table.address + static_cast<Word>(distance); };
    std::size_t before = 0;  // the rows that start at or before the address
    for (std::size_t end = table.rows; before < end;) {
        const std::size_t middle = (before + end) / 2;
        if (absolute(row(middle).code) <= address) {
            before = middle + 1;
        } else {
            end = middle;
        }
    }
    // An empty function shares its start with the next one.
    for (std::size_t number = before; number > 0 && row(number - 1).code == row(before - 1).code; --number) {
        const auto description = read_description(memory, absolute(row(number - 1).description), format);
        if (description && description->contains(address)) return description;
    }
    return std::nullopt;
}

}  // namespace mpiprof

// One unit's part of .debug_line, DWARF 2 to 5. libdw would store and sort every row; this runs the
// program once past a sorted batch of addresses and keeps only their rows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/bytes/cursor.hpp"
#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

/// Tells a file's code from what the linker discarded, whose DWARF stays behind with addresses near 0.
struct CodeExtent {
    std::vector<AddressRange> sections;

    bool contains(ElfAddress address) const {
        return std::ranges::any_of(sections,
                                   [&](const AddressRange& range) { return range.contains(address); });
    }
};

inline CodeExtent code_extent_of(const ElfFile& file) {
    CodeExtent code;
    for (const ElfSection& section : file.sections()) {
        if (!section.executable) continue;
        code.sections.push_back({section.address, ElfAddress{value(section.address) + section.size}});
    }
    return code;
}

struct LineSections {
    Bytes lines;
    Bytes strings;
    Bytes line_strings;
};

struct LineRow {
    std::uint32_t file = 0;
    std::uint32_t line = 0;
    std::uint32_t column = 0;
    bool found = false;
};

struct LineHeader {
    struct File {
        std::string_view name;
        std::uint64_t directory = 0;
    };

    std::uint16_t version = 0;
    std::uint8_t instruction_size = 1;
    std::int8_t line_base = 0;
    std::uint8_t line_range = 1;
    std::uint8_t opcode_base = 1;
    Bytes operand_counts;           ///< of the standard opcodes, from 1
    std::vector<File> directories;  ///< both by the numbers that the unit uses
    std::vector<File> files;
    Bytes program;
};

/// Throws MalformedInput.
LineHeader read_line_header(const LineSections& sections, std::uint64_t offset);

/// Empty for a number that names no file.
std::string source_path(const LineHeader& header, std::uint64_t file, std::string_view compiled_in);

/// The row that covers each of the rising `addresses`. Throws MalformedInput.
std::vector<LineRow> find_line_rows(const LineHeader& header, std::span<const ElfAddress> addresses,
                                    const CodeExtent& code);

}  // namespace mpiprof

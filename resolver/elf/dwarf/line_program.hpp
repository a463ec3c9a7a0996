// One unit's part of .debug_line, DWARF 2 to 5. libdw would store and sort every row; this runs the
// program once past a sorted batch of addresses and keeps only their rows.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/bytes/cursor.hpp"
#include "resolver/elf/dwarf/code_extent.hpp"

namespace mpiprof {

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

enum class LineFiles { read, skipped };

/// Throws MalformedInput.
LineHeader read_line_header(const LineSections& sections, std::uint64_t offset,
                            LineFiles files = LineFiles::read);

/// Empty for a number that names no file.
std::string source_path(const LineHeader& header, std::uint64_t file, std::string_view compiled_in);

/// Looks for the rows of rising addresses in one unit after another. The first to cover an address has it.
struct LineSearch {
    std::span<const ElfAddress> addresses;
    std::vector<LineRow> rows = std::vector<LineRow>(addresses.size());
    std::vector<std::size_t> found;  ///< indexes of both, in the order of finding

    bool is_complete() const { return found.size() == addresses.size(); }

    /// Returns what this unit has added to `found`. Throws MalformedInput.
    std::span<const std::size_t> run(const LineHeader& header, const CodeExtent& code);
};

/// The row that covers each of the rising `addresses`. Throws MalformedInput.
std::vector<LineRow> find_line_rows(const LineHeader& header, std::span<const ElfAddress> addresses,
                                    const CodeExtent& code);

}  // namespace mpiprof

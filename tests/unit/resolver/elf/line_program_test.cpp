#include "resolver/elf/dwarf/line_program.hpp"

#include <gtest/gtest.h>

#include <random>

namespace mpiprof {
namespace {

using namespace std::string_literals;

std::string with_length(const std::string& body) {
    const auto length = static_cast<std::uint32_t>(body.size());
    return std::string{reinterpret_cast<const char*>(&length), sizeof length} + body;
}

std::string set_address(std::uint64_t address) {
    return "\0\x09\x02"s + std::string{reinterpret_cast<const char*>(&address), sizeof address};
}

/// DWARF 4. A discarded function covers 0 to 0x2000; the real one has lines 10 and 12 from 0x1000 to 0x1008.
std::string example_table() {
    const std::string opcode_rules = "\x01\x01\x01\xfb\x0e\x0d\0\x01\x01\x01\x01\0\0\0\x01\0\0\x01"s;
    const std::string names = "src\0\0"s + "a.c\0\x01\0\0"s + "/usr/include/b.h\0\0\0\0\0"s;
    const std::string end = "\0\x01\x01"s;
    const std::string discarded = set_address(0) + "\x01\x02\x80\x40" + end;
    const std::string real = set_address(0x1000) + "\x03\x09\x01" + "\x04\x02\x05\x07\x4c" + "\x02\x04" + end;
    return with_length("\x04\0"s + with_length(opcode_rules + names) + discarded + real);
}

const CodeExtent example_code{{{ElfAddress{0x1000}, ElfAddress{0x2000}}}};
const std::vector example_addresses{ElfAddress{0xfff}, ElfAddress{0x1003}, ElfAddress{0x1004},
                                    ElfAddress{0x1008}};

TEST(LineProgram, GivesEachAddressItsRowAndPassesDiscardedCode) {
    const std::string table = example_table();
    const LineHeader header = read_line_header({.lines = bytes_of(table)}, 0);
    const std::vector<LineRow> rows = find_line_rows(header, example_addresses, example_code);
    EXPECT_FALSE(rows[0].found);
    EXPECT_EQ(source_path(header, rows[1].file, "/build"), "/build/src/a.c");
    EXPECT_EQ(rows[1].line, 10U);
    EXPECT_EQ(source_path(header, rows[2].file, "/build"), "/usr/include/b.h");
    EXPECT_EQ(rows[2].line, 12U);
    EXPECT_EQ(rows[2].column, 7U);
    EXPECT_FALSE(rows[3].found);
    EXPECT_EQ(source_path(header, 3, "/build"), "");
}

TEST(LineProgram, RefusesEveryCutTable) {
    const std::string table = example_table();
    for (std::size_t size = 0; size < table.size(); ++size) {
        EXPECT_THROW(read_line_header({.lines = bytes_of(table).first(size)}, 0), MalformedInput) << size;
    }
}

TEST(LineProgram, ReadsOrRefusesMutatedTables) {
    std::mt19937 random{2};
    int refused = 0;
    for (int trial = 0; trial < 5000; ++trial) {
        std::string table = example_table();
        for (int change = 0; change < 3; ++change)
            table[random() % table.size()] = static_cast<char>(random());
        try {
            const LineHeader header = read_line_header({.lines = bytes_of(table)}, 0);
            for (const LineRow& row : find_line_rows(header, example_addresses, example_code)) {
                EXPECT_LE(source_path(header, row.file, "").size(), table.size());
            }
        } catch (const MalformedInput&) {
            ++refused;
        }
    }
    EXPECT_GT(refused, 0);
    EXPECT_LT(refused, 5000);
}

}  // namespace
}  // namespace mpiprof

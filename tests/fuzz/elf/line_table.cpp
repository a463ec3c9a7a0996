// A unit of .debug_line, which also serves as its own string sections.
#include "resolver/elf/dwarf/line_program.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    const LineHeader header = read_line_header({input, input, input}, 0);
    const std::vector addresses{ElfAddress{0}, ElfAddress{0x1050}, ElfAddress{0x1160},
                                ElfAddress{UINT64_MAX}};
    const CodeExtent code{{{ElfAddress{0}, ElfAddress{0x2000}}}};
    for (const LineRow& row : find_line_rows(header, addresses, code))
        source_path(header, row.file, "/build");
}

// The copy of an ELF file that gets a made-up symbol table.
#include "resolver/export/viewer_files.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    const auto file = ElfFile::from_memory({input.begin(), input.end()}, "input");
    const std::vector<NamedRange> functions{{{ElfAddress{0x1100}, ElfAddress{0x1110}}, "name"}};
    const std::vector<Segment> segments{{FileOffset{0x1000}, ElfAddress{0x1000}, 0x1000, true}};
    changed_copy(*file, {functions, "00112233", segments});
}

// A whole ELF file: its tables, its PLT and its DWARF.
#include "resolver/elf/debug_info.hpp"
#include "resolver/elf/relocations.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    const auto file = ElfFile::from_memory({input.begin(), input.end()}, "");
    file->dynamic_info();
    file->supplement_link();
    std::vector<ElfAddress> addresses;
    for (std::uint64_t address = 0x1000; address < 0x1400; address += 7)
        addresses.push_back(ElfAddress{address});
    file->exported_code_near(addresses);
    const PltStubs stubs{*file};
    for (const ElfAddress address : addresses) stubs.at(address);
    DebugInfo{file, nullptr}.look_up(addresses);
}

// The stubs through which x86-64 and AArch64 code calls other libraries. They have no symbols.
#pragma once

#include <string_view>
#include <vector>

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

struct PltStub {
    AddressRange range;
    std::string_view target;  ///< lives as long as the file
};

bool is_plt(const Section& section);
bool lies_in_plt(const ElfFile& file, ElfAddress address);

/// Each stub is decoded and followed to its relocation: linkers differ in their order and size.
std::vector<PltStub> plt_stubs(const ElfFile& file);

}  // namespace mpiprof

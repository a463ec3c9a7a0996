// Tells a file's code from what the linker discarded, whose DWARF stays behind with addresses near 0.
#pragma once

#include <algorithm>
#include <vector>

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

struct CodeExtent {
    std::vector<AddressRange> sections;

    bool contains(ElfAddress address) const {
        return std::ranges::any_of(sections,
                                   [&](const AddressRange& range) { return range.contains(address); });
    }
};

inline CodeExtent code_extent_of(const ElfFile& file) {
    CodeExtent code;
    for (const Section& section : file.sections()) {
        if (!section.executable) continue;
        code.sections.push_back({section.address, ElfAddress{value(section.address) + section.size}});
    }
    return code;
}

}  // namespace mpiprof

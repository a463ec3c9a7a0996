// Tells a file's code from what the linker discarded, whose DWARF stays behind with addresses near 0.
#pragma once

#include <algorithm>
#include <vector>

#include "resolver/model/address.hpp"

namespace mpiprof {

struct CodeExtent {
    std::vector<AddressRange> sections;

    bool contains(ElfAddress address) const {
        return std::ranges::any_of(sections,
                                   [&](const AddressRange& range) { return range.contains(address); });
    }
};

}  // namespace mpiprof

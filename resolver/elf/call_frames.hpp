// The call-frame information of a file: .eh_frame and .debug_frame.
#pragma once

#include <vector>

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

/// The code that each frame description covers, sorted. It outlines functions that have no symbol.
std::vector<AddressRange> function_ranges(const ElfFile& file);

}  // namespace mpiprof

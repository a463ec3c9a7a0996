// A copy of an ELF file with a symbol table of our making, for viewers that take names only from there.
#pragma once

#include <span>
#include <string>

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

struct NamedRange {
    AddressRange range;
    std::string name;
};

struct ElfChanges {
    std::span<const NamedRange> functions;  ///< become the .symtab
    std::string build_id;
    std::span<const Segment> segments;  ///< of the file that ran: a debug file gets its code's offsets back
};

/// Throws MalformedInput for a file without section headers, or of the other byte order.
std::string changed_copy(const ElfFile& file, const ElfChanges& changes);

}  // namespace mpiprof

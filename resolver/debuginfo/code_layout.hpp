// Where a file's code lies, and whether that fits the mappings that a profile recorded.
#pragma once

#include <span>
#include <vector>

#include "resolver/elf/elf_file.hpp"
#include "resolver/model/module.hpp"

namespace mpiprof {

/// The addresses of each executable segment. A separate debug file still tells them.
std::vector<AddressRange> code_ranges(const ElfFile& file);

/// Whether loading the file, with any page size that its processor has, gives these executable mappings.
bool fits_mappings(const ElfFile& file, std::span<const MappedExtent> extents);

/// The code segment of the file that ran, from its debug file, whose own offsets are rewritten.
/// Empty unless the mappings leave one possibility.
std::vector<Segment> segments_from_mappings(const ElfFile& debug, std::span<const MappedExtent> extents);

/// Whether both files have the same instructions at the same addresses.
bool same_code(const ElfFile& one, const ElfFile& other);

/// As FileStamp::code_hash.
std::uint64_t hash_code(const ElfFile& file);

}  // namespace mpiprof

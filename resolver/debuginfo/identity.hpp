// The checks that tell whether a file is the one that ran: by its build-id, by the layout of its code, and by
// the places of its functions.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/elf/elf_file.hpp"
#include "resolver/model/module.hpp"

namespace mpiprof {

/// Whether a file whose build-id is `actual` is the one that was recorded. Never for an empty id.
/// perf has room for 20 bytes: it cuts longer ids, and old versions pad shorter ones.
bool same_build_id(std::string_view recorded, std::string_view actual);

/// The ids under which the file may be filed: as recorded, and without what may be padding.
/// None for text that is no build-id, so that each is safe in a path or a URL.
std::vector<std::string> build_id_spellings(std::string_view recorded);

/// ".build-id/9f/2c41...", for one of those spellings.
std::string build_id_path(std::string_view build_id);

/// The addresses of each executable segment. A separate debug file still has them.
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

struct EntryCheck {
    std::size_t confirmed = 0;  ///< entries at which the file has a function of the same name
    std::string contradiction;  ///< empty where the file may be the one that ran
};

/// Compares a file's functions with those that a callgrind profile places at addresses.
EntryCheck check_entries(const ElfFile& file, std::span<const KnownEntry> entries);

}  // namespace mpiprof

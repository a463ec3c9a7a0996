// The files from which the profilers' own viewers take the names that mpiprof found.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/elf/elf_file.hpp"
#include "resolver/export/output_folder.hpp"
#include "resolver/model/symbols.hpp"

namespace mpiprof {

struct RewrittenCallgrind {
    std::string text;            ///< of a damaged file: what comes before the damage
    bool has_addresses = false;  ///< false where only whole functions could be named
};

/// Puts real names and lines into a callgrind file. Its headers, costs, calls and jumps stay as they are.
/// `original` is one of the files that `rank` was imported from.
RewrittenCallgrind rewrite_callgrind(std::string_view original, const ResolvedProfile& resolved, RankId rank);

/// Writes a build-id cache for `perf --buildid-dir` below `tree` in `output`. For each module perf reads
/// .build-id/xx/rest/elf, and then debug. Real files are copied there. Names that perf cannot get from those,
/// and names that need a mark, go into a new .symtab.
/// Returns warnings for the modules whose names perf will lack.
std::vector<Problem> write_perf_tree(const ResolvedProfile& resolved, const FileFinder& finder,
                                     OutputFolder& output, const std::string& tree);

struct NamedRange {
    AddressRange range;
    std::string name;
};

struct ElfChanges {
    std::span<const NamedRange> functions;  ///< become the .symtab
    std::string build_id;
    std::span<const Segment> segments;  ///< of the file that ran: a debug file gets its code's offsets back
};

/// A copy of an ELF file with a new symbol table, for viewers that take names only from there.
/// Throws MalformedInput for a file without section headers, or of the other byte order.
std::string changed_copy(const ElfFile& file, const ElfChanges& changes);

}  // namespace mpiprof

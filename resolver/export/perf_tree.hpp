// A build-id cache from which `perf --buildid-dir` takes the names that mpiprof found.
//
// For each module perf reads .build-id/xx/rest/elf, and then debug. Real files are copied there.
// Names that perf cannot get from those, and names that need a mark, go into a made-up .symtab.
#pragma once

#include <string>
#include <vector>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/export/output_folder.hpp"

namespace mpiprof {

/// Writes below `tree` in `output`. Returns warnings for the modules whose names perf will lack.
std::vector<Problem> write_perf_tree(const ResolvedProfile& resolved, const FileFinder& finder,
                                     OutputFolder& output, const std::string& tree);

}  // namespace mpiprof

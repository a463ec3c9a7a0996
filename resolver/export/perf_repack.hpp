// Rewrites a perf.data that perf itself would refuse, with the same records.
//
// `perf record -z` cuts one zstd stream into records of 64 KiB, but zstd's blocks hold up to 128 KiB. Where
// copied stacks hardly compress, a record lies inside one block and unpacks to nothing, which perf takes for
// an error. perf also refuses a file that it was killed before finishing.
#pragma once

#include <filesystem>
#include <ostream>

#include "resolver/bytes/cursor.hpp"

namespace mpiprof {

/// False also for a file whose header cannot be read.
bool perf_may_refuse(Bytes perf_data);

/// `output` must be able to seek. Returns false where the copy ends early, at damage.
bool repack_perf_data(Bytes perf_data, std::ostream& output);

/// Replaces such files in the ranks' folders of a run that has ended. A damaged or unfinished one stays, so
/// that reports know it for what it is, and so does one that cannot be written.
void repack_run_profiles(const std::filesystem::path& run);

}  // namespace mpiprof

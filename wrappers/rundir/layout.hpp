// Where things lie in a run directory. docs/run-directory.md describes the format.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "wrappers/message/ranges.hpp"

namespace mpiprof {

/// RUN/run.txt
std::filesystem::path run_record_path(const std::filesystem::path& run);

/// RUN/ranks/<rank / 1000>/<rank>: no folder gets more than a thousand entries.
std::filesystem::path rank_folder(const std::filesystem::path& run, RankNumber rank);

/// RUN/cache: what reports derive, and may replace.
std::filesystem::path cache_folder(const std::filesystem::path& run);

/// RUN/objects/<build-id>: a copy of a file that only a node had.
std::filesystem::path saved_object_path(const std::filesystem::path& run, std::string_view build_id);

/// Also where run.txt is lost, but the ranks' records are there.
bool is_run_directory(const std::filesystem::path& folder);

/// The ranks that have a folder, in rising order.
std::vector<RankNumber> list_ranks(const std::filesystem::path& run);

/// The profilers' own files in a rank's folder, sorted: perf.data*, callgrind.out.<pid>*, cpu.prof.<pid>*,
/// cachegrind.out.<pid> and massif.out.<pid>.
std::vector<std::filesystem::path> list_profiles(const std::filesystem::path& rank_folder);

/// Those, and the logs of the tools that write no profile: strace.txt, memcheck.xml.<pid> and
/// valgrind.log.<pid>.
std::vector<std::filesystem::path> list_tool_files(const std::filesystem::path& rank_folder);

}  // namespace mpiprof

// Where things lie in a run directory. docs/run-directory.md describes the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/message/ranges.hpp"

namespace mpiprof {

/// RUN/run.txt
std::filesystem::path run_record_path(const std::filesystem::path& run);

/// RUN/ranks/<rank / 1000>/<rank>: no folder gets more than a thousand entries.
std::filesystem::path rank_folder(const std::filesystem::path& run, RankNumber rank);

inline constexpr std::uint32_t most_repetitions = 1000;

/// Where --repeat puts its runs, counted from 1: RUN, and then the whole runs RUN/repeats/<number>.
std::filesystem::path repetition_folder(const std::filesystem::path& run, std::uint32_t number);

/// RUN/cache: what reports derive, and may replace.
std::filesystem::path cache_folder(const std::filesystem::path& run);

/// RUN/objects/<build-id>: a copy of a file that only a node had.
std::filesystem::path saved_object_path(const std::filesystem::path& run, std::string_view build_id);

/// Also where run.txt is lost, but the ranks' records are there.
bool is_run_directory(const std::filesystem::path& folder);

/// The ranks that have a folder, in rising order.
std::vector<RankNumber> list_ranks(const std::filesystem::path& run);

/// The names in a rank's folder. Metadata is slow on a shared file system, so whoever reads several records
/// lists the folder once, and passes that listing to each reader. A plain path serves for a single record.
class RankFolder {
public:
    RankFolder(std::filesystem::path path) : path_{std::move(path)} {}  // NOLINT: converts on purpose

    /// Readers see the files of this moment, and try to open no others.
    static RankFolder listed(std::filesystem::path path);

    const std::filesystem::path& path() const { return path_; }

    /// False only if a listing has shown that the file is not there.
    bool may_hold(std::string_view name) const;

    /// The files whose names begin and end like this, sorted.
    std::vector<std::filesystem::path> files(std::string_view prefix = "",
                                             std::string_view suffix = "") const;

    /// The records called <stem>.<pid>.txt, by pid.
    std::map<std::uint32_t, std::filesystem::path> process_records(std::string_view stem) const;

private:
    std::filesystem::path path_;
    std::optional<std::vector<std::string>> names_;  ///< sorted
};

/// The files of the tools that make a profile, sorted.
std::vector<std::filesystem::path> list_profiles(const RankFolder& folder);

/// The files that tools write themselves, and that grow as they run: profiles and logs.
std::vector<std::filesystem::path> list_tool_files(const RankFolder& folder);

}  // namespace mpiprof

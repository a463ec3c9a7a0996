// What only a host itself can tell about its libraries: loader.txt of a rank, and expected.txt of a run.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/process_record.hpp"

namespace mpiprof {

/// A file that the loader could take for a name.
struct LibraryCopy {
    std::string name;
    std::string path;  ///< empty where the loader would find none
    std::string build_mark;
    std::uint64_t size = 0;

    /// A stripped copy has the same build-id, so the size counts too.
    bool is_like(const Load& load) const;
    auto operator<=>(const LibraryCopy&) const = default;
};

/// One --lib or --lib-dir.
struct ForcingRequest {
    std::string path;
    std::vector<std::string> sonames;

    auto operator<=>(const ForcingRequest&) const = default;
};

struct LoaderRecord {
    std::vector<ForcingRequest> forcing;
    bool forwarded = true;
    bool audited = true;
    std::string own_library_path;              ///< LD_LIBRARY_PATH as the launcher left it
    std::string library_path;                  ///< as the program got it
    std::vector<std::string> user_folders;     ///< the user's own LD_LIBRARY_PATH
    std::vector<std::string> missing_folders;  ///< those of them that this host lacks
    std::vector<std::string> added_preloads;   ///< the entries of LD_PRELOAD that only forwarding brought

    // These two are added when the program has ended.
    std::vector<LibraryCopy> passed_over;         ///< in the user's folders, while another copy was loaded
    std::vector<LibraryCopy> without_forwarding;  ///< what would have been loaded instead

    auto operator<=>(const LoaderRecord&) const = default;
};

/// Empty where the rank has none. For `damage`, see record.hpp.
LoaderRecord read_loader_record(const RankFolder& folder, std::vector<Problem>* damage = nullptr);
void write_loader_record(const std::filesystem::path& rank_folder, const LoaderRecord& loader);

/// What a program loads when the launching shell starts it.
struct ExpectedLibraries {
    std::string program;  ///< with links resolved
    std::vector<LibraryCopy> libraries;
};

std::vector<ExpectedLibraries> read_expected_libraries(const std::filesystem::path& run,
                                                       std::vector<Problem>* damage = nullptr);
void write_expected_libraries(const std::filesystem::path& run,
                              const std::vector<ExpectedLibraries>& programs);

}  // namespace mpiprof

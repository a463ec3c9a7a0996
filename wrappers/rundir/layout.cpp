#include "wrappers/rundir/layout.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

constexpr std::array<std::string_view, 5> profile_prefixes{"perf.data", "callgrind.out.", "cpu.prof.",
                                                           "cachegrind.out.", "massif.out."};
constexpr std::array<std::string_view, 3> log_prefixes{"strace.txt", "memcheck.xml.", "valgrind.log."};

/// Empty where the folder is missing: a run may be read while its ranks still start.
std::vector<std::filesystem::path> folder_entries(const std::filesystem::path& folder) {
    std::error_code no_folder;
    return {std::filesystem::directory_iterator{folder, no_folder}, std::filesystem::directory_iterator{}};
}

bool has_name_of(const std::filesystem::path& file, std::span<const std::string_view> prefixes) {
    const std::string name = file.filename();
    return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

}  // namespace

std::filesystem::path run_record_path(const std::filesystem::path& run) {
    return run / "run.txt";
}

std::filesystem::path rank_folder(const std::filesystem::path& run, RankNumber rank) {
    return run / "ranks" / std::to_string(rank / ranks_per_folder) / std::to_string(rank);
}

std::filesystem::path cache_folder(const std::filesystem::path& run) {
    return run / "cache";
}

std::filesystem::path saved_object_path(const std::filesystem::path& run, std::string_view build_id) {
    return run / "objects" / build_id;
}

bool is_run_directory(const std::filesystem::path& folder) {
    std::error_code unreadable;
    return std::filesystem::is_regular_file(run_record_path(folder), unreadable) ||
           std::filesystem::is_regular_file(rank_folder(folder, 0) / "start.txt", unreadable);
}

std::vector<RankNumber> list_ranks(const std::filesystem::path& run) {
    std::vector<RankNumber> ranks;
    for (const std::filesystem::path& thousand : folder_entries(run / "ranks")) {
        for (const std::filesystem::path& folder : folder_entries(thousand)) {
            const auto rank = parse_integer<RankNumber>(folder.filename().native());
            if (rank && folder == rank_folder(run, *rank)) ranks.push_back(*rank);
        }
    }
    std::ranges::sort(ranks);
    return ranks;
}

std::vector<std::filesystem::path> list_profiles(const std::filesystem::path& rank_folder) {
    std::vector<std::filesystem::path> files = folder_entries(rank_folder);
    std::erase_if(files, [](const auto& file) { return !has_name_of(file, profile_prefixes); });
    std::sort(files.begin(), files.end());
    return files;
}

std::vector<std::filesystem::path> list_tool_files(const std::filesystem::path& rank_folder) {
    std::vector<std::filesystem::path> files = folder_entries(rank_folder);
    std::erase_if(files, [](const auto& file) {
        return !has_name_of(file, profile_prefixes) && !has_name_of(file, log_prefixes);
    });
    return files;
}

}  // namespace mpiprof

#include "wrappers/rundir/layout.hpp"

#include <algorithm>

#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

/// Empty where the folder is missing: a run may be read while its ranks still start.
std::vector<std::filesystem::path> folder_entries(const std::filesystem::path& folder) {
    std::error_code no_folder;
    return {std::filesystem::directory_iterator{folder, no_folder}, std::filesystem::directory_iterator{}};
}

/// Nothing if the folder is there but cannot be listed.
std::optional<std::vector<std::string>> sorted_names(const std::filesystem::path& folder) {
    std::error_code failure;
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator{folder, failure})
        names.push_back(entry.path().filename());
    if (failure && failure != std::errc::no_such_file_or_directory) return std::nullopt;
    std::ranges::sort(names);
    return names;
}

/// `is_wanted` is asked about each tool and the name of each file.
std::vector<std::filesystem::path> files_of_tools(const RankFolder& folder, auto is_wanted) {
    std::vector<std::filesystem::path> files = folder.files();
    std::erase_if(files, [&](const std::filesystem::path& file) {
        const std::string name = file.filename();
        return std::ranges::none_of(tool_infos, [&](const ToolInfo& tool) { return is_wanted(tool, name); });
    });
    return files;
}

}  // namespace

std::filesystem::path run_record_path(const std::filesystem::path& run) {
    return run / "run.txt";
}

std::filesystem::path rank_folder(const std::filesystem::path& run, RankNumber rank) {
    return run / "ranks" / std::to_string(rank / ranks_per_folder) / std::to_string(rank);
}

std::filesystem::path repetition_folder(const std::filesystem::path& run, std::uint32_t number) {
    return number == 1 ? run : run / "repeats" / std::to_string(number);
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

RankFolder RankFolder::listed(std::filesystem::path path) {
    RankFolder folder{std::move(path)};
    folder.names_ = sorted_names(folder.path_);
    return folder;
}

bool RankFolder::may_hold(std::string_view name) const {
    return !names_ || std::ranges::find(*names_, name) != names_->end();
}

std::vector<std::filesystem::path> RankFolder::files(std::string_view prefix, std::string_view suffix) const {
    const auto listed_now = names_ ? std::nullopt : sorted_names(path_);
    const auto& names = names_ ? names_ : listed_now;
    std::vector<std::filesystem::path> found;
    if (!names) return found;
    for (const std::string& name : *names) {
        if (name.starts_with(prefix) && name.ends_with(suffix)) found.push_back(path_ / name);
    }
    return found;
}

std::map<std::uint32_t, std::filesystem::path> RankFolder::process_records(std::string_view stem) const {
    std::map<std::uint32_t, std::filesystem::path> records;
    for (const std::filesystem::path& file : files(std::string{stem} + '.', ".txt")) {
        const std::string name = file.stem();
        const std::string number = name.substr(std::min(name.size(), stem.size() + 1));
        if (const auto pid = parse_integer<std::uint32_t>(number)) records[*pid] = file;
    }
    return records;
}

std::vector<std::filesystem::path> list_profiles(const RankFolder& folder) {
    return files_of_tools(folder, [](const ToolInfo& tool, std::string_view name) {
        return tool.output == ToolOutput::profile && is_file_of(tool, name);
    });
}

std::vector<std::filesystem::path> list_tool_files(const RankFolder& folder) {
    return files_of_tools(folder, [](const ToolInfo& tool, std::string_view name) {
        return (tool.output != ToolOutput::counts && is_file_of(tool, name)) ||
               (tool.uses_valgrind && name.starts_with("valgrind.log."));
    });
}

}  // namespace mpiprof

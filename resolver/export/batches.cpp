#include "resolver/export/batches.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "resolver/import/inputs.hpp"
#include "resolver/import/profile_file.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {
namespace {

/// Empty for a file that cannot be read. The import says why.
std::string tool_of(const std::string& path) {
    try {
        const FileFormat* const format = ProfileFile{path, ProfileFile::Extent::start}.format();
        return format != nullptr ? std::string{format->tool} : "";
    } catch (const Error&) {
        return "";
    }
}

std::string unpacked_name(const std::string& path) {
    const std::filesystem::path name = base_name(path);
    const bool is_packed =
        name.extension() == ".gz" || name.extension() == ".zst" || name.extension() == ".xz";
    return is_packed ? name.stem() : name;
}

/// Whether its profile lies in measured.txt, which no other viewer reads.
bool has_own_samples(const std::filesystem::path& rank_folder) {
    std::vector<Problem> damage;  // the import tells of it
    const ToolInfo& tool = tool_info(read_rank_start(rank_folder, &damage).value_or(RankStart{}).tool);
    return tool.output == ToolOutput::profile && tool.files.empty();
}

Batch run_batch(const std::string& run) {
    Batch batch{.run_name = std::filesystem::canonical(run).filename(), .inputs = {run}};
    const std::vector<RankNumber> ranks = list_ranks(run);
    if (std::ranges::any_of(ranks,
                            [&](RankNumber rank) { return has_own_samples(rank_folder(run, rank)); })) {
        batch.tool = gperftools_format.tool;  // its viewer takes any stacks
        for (const RankNumber rank : ranks) batch.files.push_back({.rank = rank});
        return batch;
    }
    for (const RankNumber rank : ranks) {
        for (const std::filesystem::path& path : list_profiles(rank_folder(run, rank))) {
            const std::string tool = tool_of(path);
            if (batch.tool.empty()) batch.tool = tool;
            if (tool.empty() || tool != batch.tool) continue;
            batch.files.push_back(
                {path, rank, fmt::format("{}.rank{}.{}", batch.run_name, rank, unpacked_name(path))});
        }
    }
    return batch;
}

Batch loose_batch(std::string tool, std::vector<std::string> paths) {
    std::map<std::string, int> namesakes;
    for (const std::string& path : paths) ++namesakes[unpacked_name(path)];

    Batch batch{.tool = std::move(tool), .inputs = std::move(paths)};
    for (const RankFiles& rank : find_inputs(batch.inputs).ranks) {
        for (const std::string& path : rank.paths) {
            if (tool_of(path).empty()) continue;
            const std::string name = unpacked_name(path);
            batch.files.push_back({path, rank.number,
                                   namesakes[name] > 1 ? fmt::format("rank{}.{}", rank.number, name) : name});
        }
    }
    return batch;
}

}  // namespace

std::vector<Batch> make_batches(const std::vector<std::string>& names, std::vector<Problem>& warnings) {
    const Inputs inputs = find_inputs(names);
    warnings.insert(warnings.end(), inputs.warnings.begin(), inputs.warnings.end());
    std::vector<Batch> batches;
    for (const std::string& run : inputs.runs) batches.push_back(run_batch(run));

    std::map<std::string, std::vector<std::string>> by_tool;
    for (const RankFiles& rank : inputs.ranks) {
        for (const std::string& path : rank.paths) by_tool[tool_of(path)].push_back(path);
    }
    // An empty file is a rank that was killed. Beside readable ones it is worth a warning, not an error.
    if (by_tool.size() > 1 && by_tool.contains("")) {
        const auto unreadable = by_tool.extract("");
        std::vector<std::string>& others = by_tool.begin()->second;
        others.insert(others.end(), unreadable.mapped().begin(), unreadable.mapped().end());
    }
    for (auto& [tool, paths] : by_tool) batches.push_back(loose_batch(tool, std::move(paths)));
    return batches;
}

}  // namespace mpiprof

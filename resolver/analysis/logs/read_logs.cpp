#include "resolver/analysis/logs/read_logs.hpp"

#include <algorithm>

#include "resolver/analysis/costs/roles.hpp"
#include "resolver/bytes/mapped_file.hpp"
#include "resolver/import/logs/memcheck_xml.hpp"
#include "resolver/import/logs/strace_text.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

std::vector<std::string> files_starting_with(const std::filesystem::path& folder, std::string_view prefix) {
    std::vector<std::string> files;
    std::error_code no_folder;
    for (const auto& entry : std::filesystem::directory_iterator{folder, no_folder}) {
        if (entry.path().filename().native().starts_with(prefix)) files.push_back(entry.path());
    }
    std::ranges::sort(files);
    return files;
}

/// An error under any other call may well be the program's, such as a send from uninitialized memory.
bool arose_inside_mpi(const MemoryError& error) {
    const auto in_mpi = [](const NamedFrame& frame) { return is_mpi_library(frame.module); };
    const auto outermost = std::find_if(error.frames.rbegin(), error.frames.rend(), in_mpi);
    if (outermost == error.frames.rend()) {
        // MPI unloads its plug-ins before the leak check, which leaves their frames without a module.
        return error.leaked_bytes > 0 && std::ranges::any_of(error.frames, [](const NamedFrame& frame) {
                   return frame.module.empty();
               });
    }
    const auto call = mpi_call_name(outermost->function);
    return !call || starts_mpi(*call) || call == "MPI_Finalize";
}

class ErrorGroups {
public:
    void add(MemoryError error, RankNumber rank) {
        // A leak's text holds its size, which may differ from rank to rank.
        const auto [entry, is_new] =
            groups_.try_emplace({error.kind, error.leaked_bytes > 0 ? "" : error.what, error.frames}, error);
        MemoryError& group = entry->second;
        if (!is_new) {
            group.count += error.count;
            group.leaked_bytes += error.leaked_bytes;
        }
        if (group.ranks.empty() || group.ranks.back() != rank) group.ranks.push_back(rank);
    }

    std::vector<MemoryError> sorted() const {
        std::vector<MemoryError> errors;
        for (const auto& [key, error] : groups_)
            errors.emplace_back(error).inside_mpi = arose_inside_mpi(error);
        std::ranges::stable_sort(errors, std::greater{}, [](const MemoryError& error) {
            return std::tuple{!error.inside_mpi, error.leaked_bytes == 0, error.leaked_bytes, error.count};
        });
        return errors;
    }

private:
    std::map<std::tuple<std::string, std::string, std::vector<NamedFrame>>, MemoryError> groups_;
};

}  // namespace

ToolResults read_logs(const Profile& profile, const RankSelection& ranks) {
    ToolResults results;
    const std::string& tool = profile.job.tool;
    if (profile.job.run_directory.empty() || (tool != "memcheck" && tool != "strace")) return results;

    ErrorGroups errors;
    std::vector<TracedRank> traces;
    std::vector<RankNumber> unfinished;
    for (const Rank& rank : profile.ranks) {
        if (!ranks.contains(rank.number) || rank.data == RankData::skipped) continue;
        const std::filesystem::path folder = rank_folder(profile.job.run_directory, rank.number);
        bool finished = tool != "memcheck";
        for (const std::string& file : files_starting_with(folder, "memcheck.xml.")) {
            MemcheckLog log = parse_memcheck_xml(as_text(MappedFile{file}.bytes()));
            finished |= log.finished;
            for (MemoryError& error : log.errors) errors.add(std::move(error), rank.number);
        }
        if (!finished) unfinished.push_back(rank.number);
        for (const std::string& file : files_starting_with(folder, "strace.txt")) {
            traces.emplace_back(parse_strace(as_text(MappedFile{file}.bytes()))).rank = rank.number;
        }
    }
    if (tool == "memcheck") results.memory_errors = errors.sorted();
    if (tool == "strace") results.traces = std::move(traces);
    if (!unfinished.empty()) {
        results.warnings.push_back({.what = "memcheck did not finish on " + name_ranks(unfinished) +
                                            ", so errors and leaks may be missing",
                                    .remedy = "valgrind.log.* in the rank's folder may say why"});
    }
    return results;
}

}  // namespace mpiprof

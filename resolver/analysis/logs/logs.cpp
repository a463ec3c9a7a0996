#include "resolver/analysis/logs/logs.hpp"

#include <algorithm>

#include "resolver/analysis/costs/roles.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

bool is_run_with(const JobDescription& job, ToolOutput output) {
    return !job.run_directory.empty() && tool_info(job.tool).output == output;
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
    void add(const LoggedError& error, RankNumber rank) {
        // A leak's text holds its size, which may differ from rank to rank.
        const auto [entry, is_new] =
            groups_.try_emplace({error.kind, error.leaked_bytes > 0 ? "" : error.what, error.frames});
        MemoryError& group = entry->second;
        if (is_new) group = {error.kind, error.what, error.frames, error.origin, error.origin_frames};
        group.count += error.count;
        group.leaked_bytes += error.leaked_bytes;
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

std::optional<std::vector<MemoryError>> find_memory_errors(const Profile& profile, const RankSelection& ranks,
                                                           std::vector<Problem>& warnings) {
    if (!is_run_with(profile.job, ToolOutput::memory_errors)) return std::nullopt;
    ErrorGroups errors;
    std::vector<RankNumber> unfinished;
    for (const Rank& rank : profile.ranks) {
        if (!ranks.contains(rank.number) || rank.data == RankData::skipped) continue;
        for (const LoggedError& error : tallies_of(rank, memory_error_tallies))
            errors.add(error, rank.number);
        if (tallies_of(rank, checked_process_tallies).empty()) unfinished.push_back(rank.number);
    }
    if (!unfinished.empty()) {
        warnings.push_back({.what = "memcheck did not finish on " + name_ranks(unfinished) +
                                    ", so errors and leaks may be missing",
                            .remedy = "valgrind.log.* in the rank's folder may say why"});
    }
    return errors.sorted();
}

std::optional<std::vector<TracedRank>> find_system_calls(const Profile& profile, const RankSelection& ranks) {
    if (!is_run_with(profile.job, ToolOutput::system_calls)) return std::nullopt;
    std::vector<TracedRank> traces;
    for (const Rank& rank : profile.ranks) {
        const std::vector<TraceEnd> ends = tallies_of(rank, trace_end_tallies);
        if (!ranks.contains(rank.number) || ends.empty()) continue;
        TracedRank trace{rank.number, {}, ends.front().fatal_signal, ends.front().last_calls};
        for (const SystemCall& call : tallies_of(rank, system_call_tallies))
            trace.calls.try_emplace(call.name, CallTally{call.calls, call.errors, call.wall_ns});
        traces.push_back(std::move(trace));
    }
    return traces;
}

}  // namespace mpiprof

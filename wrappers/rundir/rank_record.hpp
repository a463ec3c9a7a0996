// What mpiprof-rank records in a rank's folder: start.txt before the program, end.txt after it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/cpu.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {

/// A record that claims a larger job is damaged.
inline constexpr RankNumber max_job_size = RankNumber{1} << 22;

struct RankStart {
    RankNumber rank = 0;
    std::optional<RankNumber> size;
    std::string host;
    std::string boot_id;  ///< tells whether a kernel's symbols are this rank's
    std::string program;
    std::string tool;      ///< the one that runs: never "auto"; "none" on a skipped rank
    bool skipped = false;  ///< left out by --ranks
    Cpu cpu;
    std::int64_t started_ns = 0;  ///< since the epoch
    std::string rank_variable;    ///< the one that gave the rank; empty where none did
    /// How the launcher offers to connect the ranks: "pmix", "pmi". An MPI library that speaks
    /// none of them runs as a job of one rank.
    std::vector<std::string> interfaces;
};

struct UnpausedTime {
    std::int64_t wall_ns = 0;
    std::int64_t cpu_ns = 0;
};

/// Problems here name neither rank nor host, so that readers can group equal ones.
struct RankEnd {
    std::optional<int> exit_code;
    std::optional<int> signal;
    std::int64_t wall_ns = 0;        ///< of the program, without the profiler's set-up
    std::int64_t cpu_ns = 0;         ///< user and system, with the children that it waited for
    bool profile_complete = true;    ///< false where the recording ended early or was not flushed
    std::optional<Problem> failure;  ///< mpiprof stopped this rank, or could not start it
    std::vector<Problem> warnings;
    /// The first SIGTERM, SIGINT, SIGHUP, SIGQUIT or SIGKILL that came from outside while the program ran.
    std::optional<int> stop_signal;
    std::int64_t ended_ns = 0;             ///< since the epoch
    std::optional<UnpausedTime> unpaused;  ///< the part that was measured, where there was a pause
};

/// Nothing where the rank has not come that far, or too little of the record is left. Of a damaged start, the
/// fields that were lost are empty. `damage` gets the warnings; see record.hpp.
std::optional<RankStart> read_rank_start(const RankFolder& folder, std::vector<Problem>* damage = nullptr);
std::optional<RankEnd> read_rank_end(const RankFolder& folder, std::vector<Problem>* damage = nullptr);

/// The warning for a rank that has left other records, but no start.txt.
void note_lost_start(std::vector<Problem>& damage);

/// Further processes that claimed the same rank, and were refused: duplicate.<host>.<pid>.txt.
std::vector<RankStart> read_rank_duplicates(const RankFolder& folder);

void write_rank_duplicate(const std::filesystem::path& rank_folder, const RankStart& start);
void write_rank_start(const std::filesystem::path& rank_folder, const RankStart& start);
void write_rank_end(const std::filesystem::path& rank_folder, const RankEnd& end);

}  // namespace mpiprof

// The record of a whole job: RUN/run.txt.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/message/ranges.hpp"

namespace mpiprof {

inline constexpr int run_format_version = 1;

struct RunRecord {
    std::string id;                    ///< the plan's run_id
    std::vector<std::string> command;  ///< the user's line, without mpiprof's part
    std::string program;
    std::string tool;                ///< as asked for: may be "auto"
    std::optional<RankNumber> size;  ///< where the line tells; the ranks' records know better
    std::int64_t started_ns = 0;     ///< since the epoch
    std::optional<int> exit_status;  ///< once the launcher has ended
    std::vector<Problem> warnings;   ///< repeated by every report
    std::uint32_t repetitions = 1;   ///< that --repeat asked for; only the first one's record says so
    std::string
        binding_option;     ///< of the launcher, to bind each rank to {} cores; empty where none is known
    bool has_hung = false;  ///< --hang-timeout has ended it; a launcher may have the same status
};

/// Throws an Error where `run` is no run directory, or has a newer format.
RunRecord read_run_record(const std::filesystem::path& run);

void write_run_record(const std::filesystem::path& run, const RunRecord& record);

}  // namespace mpiprof

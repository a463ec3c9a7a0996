// What the ranks' records say of a job that has ended.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {

struct RankOutcome {
    std::filesystem::path folder;
    RankStart start;
    std::optional<RankEnd> end;
};

std::vector<RankOutcome> read_outcomes(const std::filesystem::path& run);

/// Why mpiprof stopped ranks: each reason once, with its ranks and hosts.
std::vector<Problem> rank_failures(std::span<const RankOutcome> ranks);

/// For a job with such failures: a shell's status where the program could not be started, else 125.
int failure_status(std::span<const RankOutcome> ranks);

/// The warnings of the run and of its ranks, for when no report shows them.
std::vector<Problem> recorded_warnings(const std::filesystem::path& run);

}  // namespace mpiprof

// Detects N jobs of one rank each, where one job of N ranks was meant.
#pragma once

#include <optional>
#include <span>

#include "launcher/job/rank_outcomes.hpp"
#include "launcher/mpi/dialect.hpp"

namespace mpiprof {

std::optional<Problem> explain_lone_ranks(std::span<const RankOutcome> ranks, const Dialect& dialect);

}  // namespace mpiprof

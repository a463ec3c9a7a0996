// Detects N jobs of one rank each, where one job of N ranks was meant.
#pragma once

#include <optional>
#include <span>

#include "launcher/dialects/dialect.hpp"
#include "launcher/job/rank_outcomes.hpp"

namespace mpiprof {

std::optional<Problem> explain_lone_ranks(std::span<const RankOutcome> ranks, const Dialect& dialect);

}  // namespace mpiprof

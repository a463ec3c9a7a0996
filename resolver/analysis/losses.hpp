// How all findings weigh and word the time that they cost.
#pragma once

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

/// Of the longest chosen rank; 0 where the inputs do not record it.
std::int64_t job_wall_ns(const Analysis& analysis);

/// It takes `least_share_of_finding`, and more time than any start of a job loses by chance.
bool is_worth_a_finding(std::int64_t lost_ns, std::int64_t wall_ns);

/// "24 s (38%) are lost", with which a finding opens.
std::string describe_loss(std::int64_t lost_ns, std::int64_t wall_ns);

}  // namespace mpiprof

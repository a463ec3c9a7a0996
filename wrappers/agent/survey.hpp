// The errand of `mpiprof doctor`. It tries each profiler for real, and changes no setting.
#pragma once

#include "wrappers/agent/answer.hpp"
#include "wrappers/rundir/rank_identity.hpp"

namespace mpiprof {

void survey_host(const Record& order, Answer& answer);
void survey_rank(const RankIdentity& identity, Answer& answer);

}  // namespace mpiprof

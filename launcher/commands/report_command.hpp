// What `mpiprof report` shares with mpiprof-merge.
#pragma once

#include "launcher/commands/command.hpp"
#include "resolver/pipeline/rank_reading.hpp"

namespace mpiprof {

/// `self` has the options of report_command().
int run_report(const Command& self, Arguments arguments, RankReading& reading);

}  // namespace mpiprof

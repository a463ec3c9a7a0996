// mpiprof-rank, which the launcher starts in the place of each rank. It splits into a relay and a keeper
// (relay.hpp). The keeper claims the rank's folder, gets the collectors ready while the program waits before
// its exec (session.cpp), watches the program until it has ended (supervise.cpp), and records the end.
#pragma once

#include <string>
#include <vector>

#include "wrappers/collector/collector_list.hpp"
#include "wrappers/rank/program.hpp"
#include "wrappers/rank/relay.hpp"
#include "wrappers/rank/spawned.hpp"
#include "wrappers/rundir/plan.hpp"
#include "wrappers/rundir/rank_identity.hpp"
#include "wrappers/tools/recording.hpp"

namespace mpiprof {

struct ThisRank {
    Plan plan;
    RankIdentity identity;
    std::vector<std::string> command;
    Inheritance inheritance;
    std::filesystem::path run;  ///< the run directory, or its node-local stand-in
    std::filesystem::path folder;

    bool is_skipped() const { return !plan.ranks.contains(identity.rank); }
};

struct Session {
    const Tool* tool = nullptr;
    std::vector<Problem> warnings;
    std::unique_ptr<Program> program;
    std::unique_ptr<CollectorList> collectors;
};

/// The collector that saves where the rank stands, for `mpiprof stacks`. It reads `context.mpi`.
std::unique_ptr<Collector> keep_rank_state(const ThisRank& rank, const ToolContext& context,
                                           CollectorList& collectors);

/// Throws an Error where the program must not, or cannot, start.
Session open_session(const ThisRank& rank);

/// Delivers relayed signals and mirrors stops until the program has ended. Where it was killed, nothing that
/// it started is left afterwards.
ProgramEnd supervise(const Program& program, CollectorList& collectors, const RelayLink& link,
                     const RankIdentity& identity);

std::int64_t epoch_ns();

/// Returns the wait status with which the rank is to end. A child of MPI_Comm_spawn has an `origin`.
int keep_rank(const Plan& plan, const std::vector<std::string>& command, const RelayLink& link,
              const std::optional<SpawnOrigin>& origin);

}  // namespace mpiprof

// Gets a rank ready: the tool chosen and attached, the environment set, the program waiting at its exec.
#pragma once

#include "wrappers/collector/collector_list.hpp"
#include "wrappers/rank/program.hpp"
#include "wrappers/rundir/rank_identity.hpp"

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

/// Throws an Error where the program must not, or cannot, start.
Session open_session(const ThisRank& rank);

}  // namespace mpiprof

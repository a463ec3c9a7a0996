// Each member does a task for its share of the ranks, and the results are joined on their way up the tree.
// All members call the same function. Only the root's result is whole.
#pragma once

#include <map>

#include "resolver/import/import.hpp"
#include "resolver/pipeline/messages.hpp"

namespace mpiprof {

struct ImportedShare {
    ProfilePart part;

    /// For the identity of each module whose code a member lacked for unwinding: that member's host.
    std::map<std::string, std::string> lacking;
};

/// Where any member below has failed, the share is worthless.
template <class Share>
struct TeamResult {
    Share share;
    std::optional<Problem> failure;
};

TeamResult<std::vector<RunFingerprint>> fingerprint_together(Team& team, const TeamTask& task);
TeamResult<LibraryCensus> census_together(Team& team, const TeamTask& task);

/// `importer` is made for the task's inputs.
TeamResult<ImportedShare> import_together(Team& team, const TeamTask& task, const Importer& importer,
                                          ModuleStore& modules);

/// In place of that, for a member that cannot even begin.
void fail_import_together(Team& team, const Problem& problem);

}  // namespace mpiprof

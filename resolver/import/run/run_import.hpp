// Reads the ranks of a run directory: the profilers' files, and mpiprof's records beside them.
#pragma once

#include <string>
#include <vector>

#include "resolver/import/recording.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {

struct Run {
    std::string folder;
    RunRecord record;
    std::vector<RankNumber> ranks;  ///< in rising order; also those that should be there and are not
    SavedCopies saved_copies;
    std::string tool;  ///< as the first profiled rank tells; for ranks whose own record is damaged
};

/// Throws an Error where `folder` is no run directory that this version can read.
Run open_run(const std::string& folder);

/// Whatever is wrong with the rank becomes its state and its warnings.
Recording read_run_rank(const Run& run, RankNumber number, const Unwinder* unwinder);

}  // namespace mpiprof

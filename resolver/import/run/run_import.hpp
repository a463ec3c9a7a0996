// Reads the ranks of a run directory: the profilers' files, and mpiprof's records beside them.
#pragma once

#include <string>
#include <vector>

#include "resolver/import/recording.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {

/// A record that claims a larger job is damaged.
inline constexpr RankNumber max_job_size = RankNumber{1} << 22;

struct Run {
    std::string folder;
    RunRecord record;
    std::vector<RankNumber> ranks;  ///< in rising order; also those that should be there and are not
    SavedCopies saved_copies;
};

/// Throws an Error where `folder` is no run directory that this version can read.
Run open_run(const std::string& folder);

/// Whatever is wrong with the rank becomes its state and its warnings.
Recording read_run_rank(const Run& run, RankNumber number, const Unwinder* unwinder);

}  // namespace mpiprof

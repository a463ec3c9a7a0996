// Reads the ranks of a run directory: the profilers' files, and mpiprof's records beside them.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "resolver/import/loads/libraries.hpp"
#include "resolver/import/recording.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {

/// What is read once for a whole run.
struct Run {
    std::string folder;
    RunFingerprint fingerprint;  ///< of run.txt
    RunRecord record;
    Ranks ranks_with_folder;
    Ranks ranks;  ///< those, and the ones that should be there and are not
    SavedCopies saved_copies;
    std::string tool;  ///< of the first profiled rank; for ranks whose own record is damaged
    std::vector<ExpectedLibraries> expected;
    std::vector<Problem> expected_damage;

    bool has_folder(RankNumber rank) const { return std::ranges::binary_search(ranks_with_folder, rank); }
};

/// Throws an Error where `folder` is no run directory that this version can read.
Run open_run(const std::string& folder);

/// Lists the rank's folder once, and opens each of its files once. Whatever is wrong with the rank becomes
/// its state and its warnings. Without `reads_costs`, files that hold nothing else are left out.
Recording read_run_rank(const Run& run, RankNumber number, const Unwinder* unwinder, bool reads_costs);

/// Nothing where no process has left a record that explains the rank's end.
std::optional<Snapshot> read_crash(const RankFolder& folder, const RankRecords& rank, Interner& tables,
                                   std::vector<Problem>* damage = nullptr);

RunFingerprint fingerprint_folder(const RankFolder& folder);

/// `of_ranks` has one entry for each of Run::ranks. Stored caches depend on how this is computed.
RunFingerprint fingerprint_run(const Run& run, std::span<const RunFingerprint> of_ranks);

}  // namespace mpiprof

// Reads run directories and profilers' own files into Measurements. It opens no ELF file, and names nothing.
//
// inputs.hpp finds out what the user's inputs are. Each rank is then read into a Recording: by run/ for a run
// directory, and by the FileFormat of each file. profile_part.hpp merges the ranks in their order. Processes
// may share the ranks out, and the result depends neither on that nor on the number of threads. What is
// damaged or missing is marked so in its rank, with a warning.
#pragma once

#include <vector>

#include "resolver/import/inputs.hpp"
#include "resolver/import/profile_part.hpp"
#include "resolver/import/run/run_import.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// The ranks to read: those of the runs, and then those of the files. It must outlive the parts that are
/// read.
struct ImportPlan {
    std::vector<Run> runs;
    std::vector<RankFiles> files;
    std::vector<Problem> warnings;
    bool reads_costs = true;  ///< false where the costs are known from a cache, or belong to a repetition

    std::size_t rank_count() const;
    bool is_one_run() const { return runs.size() == 1 && files.empty(); }
};

ImportPlan plan_import(Inputs inputs);

/// Consecutive ranks of a plan.
struct RankSlice {
    std::size_t first = 0;
    std::size_t count = 0;
};

/// For a plan that another host has made. Throws an Error where this host does not see a file or folder,
/// which must not pass for a rank without data.
void require_visible(const ImportPlan& plan, RankSlice slice);

/// Without an unwinder, perf's copied stacks count as cut.
ProfilePart read_ranks(const ImportPlan& plan, RankSlice slice, const Unwinder* unwinder, unsigned jobs,
                       Progress& progress = Progress::silent());

/// For a plan of one run: the state of each rank's folder, without opening a file.
std::vector<RunFingerprint> fingerprint_ranks(const ImportPlan& plan, RankSlice slice, unsigned jobs);

struct Imported {
    Measurements measured;
    RunFingerprint fingerprint;  ///< of a single run, as it was read
};

/// Throws an Error where nothing at all could be read.
Imported finish_import(const ImportPlan& plan, ProfilePart all_ranks);

/// Sets what may have changed since the measurements were cached: where the run lies, and how it ended.
void attach_run(Measurements& measured, const Run& run);

}  // namespace mpiprof

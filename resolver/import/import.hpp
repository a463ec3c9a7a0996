// Reads run directories and profilers' own files into one profile. It opens no ELF file.
#pragma once

#include <string>
#include <vector>

#include "resolver/import/inputs.hpp"
#include "resolver/import/profile_part.hpp"
#include "resolver/import/run/run_import.hpp"
#include "wrappers/message/progress.hpp"

namespace mpiprof {

/// Where a rank of the profile comes from: a run, or files.
struct RankOrigin {
    RankNumber number = 0;
    const Run* run = nullptr;
    RankNumber number_in_run = 0;
    const RankFiles* files = nullptr;
};

/// Processes may share the ranks out: the result depends neither on that nor on `jobs`. What is damaged or
/// missing is marked so in its rank, with a warning.
class Importer {
public:
    /// The arguments must outlive the importer, and the importer the parts that it reads.
    explicit Importer(const Inputs& inputs);
    Importer(const Importer&) = delete;
    Importer& operator=(const Importer&) = delete;

    std::size_t rank_count() const { return origins_.size(); }

    /// Throws an Error where a profiler's own file among these ranks is not to be seen from here.
    void require_files(std::size_t first, std::size_t count) const;

    /// Without an unwinder, perf's copied stacks count as cut.
    ProfilePart read(std::size_t first, std::size_t count, const Unwinder* unwinder, unsigned jobs,
                     Progress& progress = Progress::silent()) const;

    /// Throws an Error where nothing at all could be read.
    Profile finish(ProfilePart all_ranks) const;

private:
    const Inputs& inputs_;
    std::vector<Run> runs_;
    std::vector<RankOrigin> origins_;
};

}  // namespace mpiprof

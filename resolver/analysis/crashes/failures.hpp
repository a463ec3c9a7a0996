// Sorts the ranks of a job that went wrong: those that failed, grouped by how, and those that were stopped.
#pragma once

#include <string>
#include <vector>

#include "resolver/analysis/crashes/diagnosis.hpp"
#include "resolver/model/profile.hpp"

namespace mpiprof {

struct RankGroup {
    std::vector<RankNumber> ranks;
    std::vector<std::string> hosts;  ///< one for each rank

    void add(const Rank& rank);
};

/// Ranks that failed in the same way, with the same stack.
struct Failure {
    RankGroup group;
    const Rank* first = nullptr;  ///< the earliest of them, from which the details come
    Ending ending = Ending::signal;
    int number = 0;  ///< the signal, MPI_Abort's code or the exit status
    std::int64_t time_ns = 0;
    Diagnosis diagnosis;
    std::optional<CrashFacts> crash;  ///< where the earliest rank has recorded its failure
    std::vector<LocationId> stack;    ///< of that record, innermost first
    bool is_out_of_memory = false;
};

struct JobFailures {
    std::vector<Failure> failures;  ///< the earliest first, as far as the hosts' clocks agree
    RankGroup stopped;              ///< by the launcher or the user: not their own fault
    RankGroup left_early;           ///< where none failed: ended well, and then the others were stopped
    RankGroup silent;               ///< beside a failure, those that have not recorded their end
};

/// The result points into `profile`.
JobFailures find_failures(const Profile& profile);

/// Whether it is a death by SIGILL, SIGABRT, SIGBUS, SIGFPE or SIGSEGV.
bool is_crash(const Failure& failure);

/// Some launchers and batch systems signal the program directly, unseen by mpiprof-rank.
bool looks_stopped(const Failure& failure);

}  // namespace mpiprof

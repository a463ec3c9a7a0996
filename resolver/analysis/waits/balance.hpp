// Compares how much the ranks computed over the whole run. That needs no instances, so it serves every input.
#pragma once

#include <optional>
#include <vector>

#include "resolver/analysis/analysis.hpp"
#include "resolver/analysis/waits/extra_time.hpp"

namespace mpiprof {

/// A minority that hardly computes, such as a master that only hands out tasks. In rising order.
std::vector<RankNumber> find_idle_ranks(const Profile& profile, const Summary& summary);

/// Amounts are those of one rank. They are wall time if `is_timed`, and else costs.
struct Balance {
    bool is_timed = false;
    std::vector<RankNumber> idle;
    std::vector<RankId> busy;
    std::vector<RankId> slow;  ///< nearer to the slowest than to the mean
    RankId slowest;
    double most = 0;  ///< that a busy rank computes
    double mean = 0;
    double whole = 0;  ///< with MPI and all else

    /// What equal computing could save. It is less than `most - mean` where other ranks are as late for other
    /// reasons.
    double excess = 0;

    double ratio() const { return most / mean; }
};

/// Nothing for a single rank, or for costs that are no measure of work.
std::optional<Balance> find_balance(const Analysis& analysis);

/// Whether the excess rests on enough samples.
bool is_beyond_chance(const Analysis& analysis, const Balance& balance);

/// Older runs know only the time outside MPI, which may be I/O or sleep. Then the profiles must confirm it.
bool is_known_to_compute(const Analysis& analysis, const Balance& balance);

/// The function in which the slow ranks spend most of their excess, if there is one.
std::optional<ExtraFunction> find_slow_function(const Analysis& analysis, const Balance& balance);

/// The call at which the other ranks' time exceeds that of the slowest by the most.
std::optional<CallSite> guess_waiting_site(const Analysis& analysis, const Balance& balance);

/// As the POP centre defines them. Useful time is all time outside MPI, after start-up.
struct Efficiency {
    double load_balance = 0;   ///< the mean useful time over the longest
    double communication = 0;  ///< the longest useful time over the run

    double parallel() const { return load_balance * communication; }
};

/// Nothing without the wall time of each rank. Nor where MPI was not timed and a rank spent much time off a
/// core or without samples, since nothing tells how much of that lay inside MPI.
std::optional<Efficiency> find_efficiency(const Analysis& analysis);

}  // namespace mpiprof

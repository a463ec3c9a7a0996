// The MPI calls and messages of the chosen ranks, added up by call site and by pair of ranks in one pass.
#pragma once

#include <map>

#include "resolver/analysis/analysis.hpp"
#include "resolver/import/run/mpi_kinds.hpp"

namespace mpiprof {

/// An amount over the ranks that make a call. The others are not counted as zero.
struct CallerSpread {
    std::int64_t min = INT64_MAX;
    std::int64_t max = -1;
    std::int64_t sum = 0;
    RankNumber max_rank = 0;
};

struct SiteSum {
    std::int64_t ranks = 0;  ///< that made the call
    std::int64_t calls = 0;
    CallerSpread wall_ns;
    CallerSpread bytes;  ///< sent and received
    MpiTraffic traffic;
};

using SiteSums = std::map<CallSite, SiteSum>;

/// The data that went one way between two ranks.
struct RankPair {
    RankNumber from = 0;
    RankNumber to = 0;
    MessageTotal total;
};

struct RankSmallTime {
    RankNumber rank = 0;
    std::int64_t outside_ns = 0;  ///< its wall time outside MPI
    std::int64_t small_ns = 0;    ///< in passing small messages, without waiting for late ranks
};

struct MessageSums {
    bool is_measured = false;  ///< some rank's arguments were read
    Ranks with_unknown_abi;
    Ranks partly_read;

    SiteSums sites;  ///< of the main threads
    SiteSums thread_sites;
    std::vector<RankPair> messages;   ///< by sender, then by receiver
    std::vector<RankPair> one_sided;  ///< likewise; a get is data from the target to the caller
    std::vector<RankSmallTime> small_times;
};

MessageSums sum_messages(const Analysis& analysis);

/// The part of a site's `small_ns` that was not spent waiting for a late rank.
std::int64_t small_transfer_ns(const Analysis& analysis, const CallSite& site, const SiteSum& sum);

/// Those up to largest_small_message.
std::int64_t small_messages_of(const MpiTraffic& traffic);

}  // namespace mpiprof

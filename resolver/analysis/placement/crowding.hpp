// Why the threads of one host waited for cores. Waiting is measured; its cause is named only where the
// numbers of busy threads and of their cores, or the load of those cores, show it.
#pragma once

#include <algorithm>
#include <span>

#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/resource_lines.hpp"

namespace mpiprof {

struct PlacedRank {
    RankNumber number = 0;
    CorePlacement placement;

    std::uint32_t threads() const;

    /// Of the time that the rank was watched.
    double waiting_share() const;
};

struct Crowding {
    enum class Cause {
        too_many_threads,  ///< for the cores that the job has on the host
        quota,             ///< the cgroup allows the CPU time of fewer cores
        launcher_binding,  ///< the host has enough cores, but the ranks were given too few of them
        own_binding,       ///< a rank was given enough, and bound its threads to too few of those
        other_programs,
        unknown,
    };

    Cause cause = Cause::unknown;
    std::vector<RankNumber> ranks;  ///< those that are concerned
    double waiting_share = 0;       ///< their mean

    // Of the threads that share cores. Where there are several such sets, of the most crowded one.
    std::vector<RankNumber> sharing_ranks;
    std::uint32_t threads = 0;
    std::string cpus;
    double cores = 0;  ///< how many those are, or the quota

    /// The part of `waiting_share` that the cause explains. Other programs may have added to the waiting.
    double explained_share() const {
        return threads > cores ? std::min(waiting_share, 1 - cores / threads) : waiting_share;
    }
};

/// `ranks` are all of one host. Nothing where none of them waited for more than `least_share` of its time.
std::optional<Crowding> find_crowding(std::span<const PlacedRank> ranks, double least_share);

/// Of "0,4-7", in rising order. Empty for a damaged list.
std::vector<std::uint32_t> parse_cpus(std::string_view list);

}  // namespace mpiprof

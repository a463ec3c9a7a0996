// The waits of all ranks, each with the rank that it waited for. No view changes this, so a job has one.
#pragma once

#include <cstdint>
#include <vector>

#include "resolver/analysis/waits/delays.hpp"
#include "resolver/analysis/waits/waits.hpp"

namespace mpiprof {

using CallSiteId = Id<CallSite>;

/// One matched call that waited, scaled to all the calls that it stands for.
struct WaitEdge {
    CallSiteId site;
    WaitKind kind{};
    bool is_alone = false;  ///< the waiting rank had done next to nothing in this step
    std::uint32_t late = 0;
    Id<Delay> delay;  ///< none without `direct_ns`

    float direct_ns = 0;    ///< the late rank's step outside MPI was longer by this
    float indirect_ns = 0;  ///< the late rank was held up in MPI itself

    double ns() const { return double{direct_ns} + indirect_ns; }
};

/// A rank's time at one call site.
struct SiteTime {
    CallSiteId site;
    float wall_ns = 0;
    float divided_ns = 0;    ///< the part for which matched calls stand
    float estimated_ns = 0;  ///< the part of that for which a sample stands
};

struct WaitingRank {
    RankId id;  ///< none for a number that no rank has
    std::vector<SiteTime> sites;
    std::vector<WaitEdge> edges;
    double wait_ns = 0;
    double transfer_ns = 0;
    double file_ns = 0;  ///< in MPI-IO, apart from its waiting
    double turn_ns = 0;  ///< the part of its waiting that the late ranks' steps outside MPI could fill
    double late_ns = 0;  ///< by how much it came late of its own accord
    double core_wait_share = 0;  ///< of its time outside MPI
};

struct WaitGraph {
    Table<CallSite> sites;
    Table<Delay> delays;
    std::vector<WaitingRank> ranks;  ///< by their numbers in MPI_COMM_WORLD; empty without instances
    std::optional<double> clock_error_ns;

    /// The ranks, each before the one that it waits for most, as far as these waits do not go round in a
    /// circle.
    std::vector<std::uint32_t> order;

    std::vector<ExtraFunction> turn_work;  ///< where the ranks spend their turns
};

WaitGraph make_wait_graph(const Profile& profile, const Symbols& symbols, const Roles& roles);

}  // namespace mpiprof

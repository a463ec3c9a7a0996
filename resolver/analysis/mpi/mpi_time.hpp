// Divides each rank's cost and wall time between computing and MPI, and collects the MPI calls.
#pragma once

#include <map>
#include <tuple>

#include "resolver/analysis/costs/call_structure.hpp"

namespace mpiprof {

class MpiTime {
public:
    MpiTime(const Subject& subject, const CallStructure& structure)
        : subject_{subject}, structure_{structure} {}

    RankCost add_rank(RankId id, const RankCosts& costs);

    /// A rank's MPI times may be whole although its profiler left nothing.
    RankCost add_unprofiled_rank(RankId id);

    /// The most expensive first: by wall time where the calls were timed.
    std::vector<MpiCall> calls() const;

private:
    struct Site {
        std::string call;
        MpiSite site;
        bool is_startup = false;
        MpiAmounts of_rank;  ///< the one that is being added
        bool is_of_rank = false;
    };

    /// One MPI function on one rank, as the two clocks saw it.
    struct Clocks {
        Cost sampled = 0;
        std::int64_t timed_ns = 0;  ///< with the most that the timer itself can have cost
    };

    Site& site_of(const std::string& call, LocationId call_site);
    void add_to(Site& site, const MpiAmounts& amounts);
    void begin_rank();
    RankCost add_timings(RankId id);
    Split divide_cost(const RankCosts& costs);
    std::optional<WallTime> divide_wall_time(RankId id);
    std::map<std::string, Clocks> clocks_by_call(RankId id) const;

    const Subject& subject_;
    const CallStructure& structure_;
    std::map<std::tuple<std::string, FunctionId, SourceFileId, std::uint32_t>, Site> sites_;
    std::map<std::pair<FunctionId, LocationId>, Site*> site_by_cause_;
    std::vector<Site*> sites_of_rank_;
};

}  // namespace mpiprof

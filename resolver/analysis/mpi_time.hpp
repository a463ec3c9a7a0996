// Divides each rank's cost and wall time between computing and MPI, and collects the MPI calls.
#pragma once

#include <map>
#include <tuple>

#include "resolver/analysis/call_structure.hpp"

namespace mpiprof {

class MpiTime {
public:
    MpiTime(const Subject& subject, const CallStructure& structure)
        : subject_{subject}, structure_{structure} {}

    RankCost add_rank(RankId id, const RankCosts& costs);

    /// A rank's MPI times may be whole although its profiler left nothing.
    RankCost add_unprofiled_rank(RankId id);

    /// Dearest first: by wall time where the calls were timed.
    std::vector<MpiCall> calls() const;

    /// `ranks` are the results of add_rank.
    std::optional<Imbalance> imbalance(const std::vector<RankCost>& ranks) const;

private:
    struct Site {
        std::string call;
        MpiSite site;
        Table<Rank, MpiAmounts> by_rank;
    };

    /// The cost of those calls that the program made and the timer did not see.
    struct Untimed {
        Cost local = 0;  ///< of the functions that are never timed
        Cost missed = 0;
        std::string most_missed;
    };

    Site& site_of(const std::string& call, LocationId call_site);
    Split divide_cost(RankId id, const RankCosts& costs);
    std::optional<Split> divide_wall_time(RankId id, Cost local_calls_ns);
    Untimed untimed_costs(RankId id) const;

    const Subject& subject_;
    const CallStructure& structure_;
    std::map<std::tuple<std::string, FunctionId, SourceFileId, std::uint32_t>, Site> sites_;
    std::map<std::pair<FunctionId, LocationId>, Site*> site_by_cause_;
};

}  // namespace mpiprof

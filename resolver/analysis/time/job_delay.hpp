// What a job loses by something that its ranks could do without, and the place in the user's code that asks
// for it.
#pragma once

#include <functional>
#include <map>

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

struct JobDelay {
    std::int64_t lost_ns = 0;
    RankId worst;
    std::vector<RankNumber> ranks;  ///< those that spend at least half as much as the worst
    std::size_t all_ranks = 0;
};

enum class Spent { outside_mpi, inside_mpi };

/// The job takes as long as its busiest rank, so a rank that only serves the others may wait for free.
/// Nothing where the loss is not worth a finding.
std::optional<JobDelay> find_delay(const Analysis& analysis,
                                   const std::function<std::int64_t(const RankCost&)>& avoidable,
                                   Spent spent = Spent::outside_mpi);

/// " on rank 0", where not all ranks are concerned.
std::string describe_who(const JobDelay& delay);

/// Innermost first.
std::vector<LocationId> locations_of(const Profile& profile, StackId stack);

/// Adds up the time by the place that asked for it.
class Origins {
public:
    struct Origin {
        Frame site;
        FunctionId callee;  ///< none where the site itself waits, as for a page
    };

    explicit Origins(const Analysis& analysis) : analysis_{analysis} {}

    void add(const std::vector<LocationId>& stack, std::int64_t ns);

    /// ", most of it in checkpoint at io.c:44, which calls write". Nothing unless one place stands out.
    std::string describe_longest(std::string& function) const;

private:
    struct Line {
        Frame site;
        std::int64_t ns = 0;
        std::map<FunctionId, std::int64_t> ns_by_callee;
    };

    const Analysis& analysis_;
    std::map<std::pair<FunctionId, std::uint32_t>, Line> lines_;
    std::int64_t total_ns_ = 0;
};

}  // namespace mpiprof

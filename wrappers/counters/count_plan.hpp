// Which events form ratios, and so which must be on the CPU at the same time.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "wrappers/counters/event.hpp"
#include "wrappers/rundir/count_record.hpp"

namespace mpiprof {

struct CountPlan {
    std::vector<Event> events;
    std::vector<std::size_t> groups;  ///< for each event, the place of the first one in its group
    std::vector<RatioRule> ratios;
};

/// Of the default events where `lists` is empty. Throws an Error for an event that this host lacks.
CountPlan plan_counts(std::span<const std::string> lists);

}  // namespace mpiprof

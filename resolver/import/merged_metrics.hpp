// The metrics of all ranks as one table.
#pragma once

#include <map>
#include <set>

#include "resolver/import/recording.hpp"

namespace mpiprof {

/// Those of one rank.
struct RankMetrics {
    Table<Metric> all;
    Table<Metric, bool> have_cost;
    std::map<MetricId, EventCode> event_codes;
};

class MergedMetrics {
public:
    /// What each of the rank's metrics has become; none for one without cost.
    Table<Metric, MetricId> add(const RankMetrics& rank);

    /// The first metric is the default, so events that never fired go last.
    Table<Metric> finish() &&;

private:
    MetricId add_event(const Metric& metric, const EventCode& event);

    Table<Metric> metrics_;
    Table<Metric> without_cost_;
    std::map<std::string, MetricId> by_code_;
    std::set<MetricId> nameless_;
};

}  // namespace mpiprof

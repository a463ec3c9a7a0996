#include "resolver/import/merged_metrics.hpp"

namespace mpiprof {

Table<Metric, MetricId> MergedMetrics::add(const RankMetrics& rank) {
    Table<Metric, MetricId> ids(rank.all.size());
    for (const MetricId id : rank.all.ids()) {
        const Metric& metric = rank.all[id];
        const auto event = rank.event_codes.find(id);
        if (!rank.have_cost[id]) {
            intern_metric(without_cost_, metric);
        } else {
            ids[id] = event == rank.event_codes.end() ? intern_metric(metrics_, metric)
                                                      : add_event(metric, event->second);
        }
    }
    return ids;
}

/// A killed rank's events count with those of the ranks whose files have names for them.
MetricId MergedMetrics::add_event(const Metric& metric, const EventCode& event) {
    MetricId& known = by_code_[event.code];
    if (known && !event.is_named) return known;
    if (known && nameless_.erase(known) != 0) metrics_[known] = metric;
    const std::size_t count = metrics_.size();
    known = intern_metric(metrics_, metric);
    if (!event.is_named && metrics_.size() != count) nameless_.insert(known);
    return known;
}

Table<Metric> MergedMetrics::finish() && {
    for (const Metric& metric : without_cost_) intern_metric(metrics_, metric);
    return std::move(metrics_);
}

}  // namespace mpiprof

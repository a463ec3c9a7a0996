#include "resolver/import/cost_sums.hpp"

#include <algorithm>

#include "resolver/bytes/cursor.hpp"

namespace mpiprof {
namespace {

template <class Row>
Id<Row> append_row(std::vector<Row>& rows, const Row& row) {
    rows.push_back(row);
    return {static_cast<std::uint32_t>(rows.size() - 1)};
}

}  // namespace

MetricId intern_metric(Table<Metric>& metrics, const Metric& metric) {
    for (const MetricId id : metrics.ids()) {
        if (metrics[id].name == metric.name && metrics[id].sampled == metric.sampled) return id;
    }
    return metrics.add(metric);
}

void CostVolume::overflow() {
    throw MalformedInput{"its costs add up to a number that does not fit in 63 bits"};
}

StreamId CostSums::stream(std::uint32_t pid, std::uint32_t tid) {
    return stream_ids_.find_or_add(pid, tid, [&] { return streams_.add({.pid = pid, .tid = tid}); });
}

void CostSums::expect_stacks(StreamId stream, std::size_t count) {
    streams_[stream].stacks.reserve(count);
    first_rows_.reserve(count);
}

Id<StackCost> CostSums::row_for(StreamId stream, const StackCost& cost) {
    const auto add_row = [&] { return append_row(streams_[stream].stacks, {cost.stack, cost.metric}); };
    while (first_rows_.size() <= cost.stack.index) first_rows_.add({});
    FirstRow& first = first_rows_[cost.stack];
    if (!first.row) first = {stream, cost.metric, add_row()};
    if (first.stream == stream && first.metric == cost.metric) return first.row;
    return further_rows_.find_or_add(cost.stack.index, key_of(stream.index, cost.metric.index), add_row);
}

void CostSums::add(StreamId stream, const StackCost& cost) {
    volume_.add(cost.cost);
    ++count_;
    const Id<StackCost> row = row_for(stream, cost);
    StackCost& sum = streams_[stream].stacks[row.index];
    sum.cost += cost.cost;
    sum.samples += cost.samples;
}

void CostSums::add(StreamId stream, const ArcCost& arc) {
    volume_.add(arc.inclusive);
    ++count_;
    std::vector<ArcCost>& rows = streams_[stream].arcs;
    const auto row = arc_rows_.find_or_add(
        key_of(arc.call_site.index, arc.callee.index), key_of(stream.index, arc.metric.index), [&] {
            return append_row(rows, {arc.call_site, arc.callee, arc.metric});
        });
    rows[row.index].inclusive += arc.inclusive;
    rows[row.index].calls += arc.calls;
}

Table<Metric, bool> CostSums::used_metrics(std::size_t metric_count) const {
    Table<Metric, bool> used(metric_count);
    for (const Stream& stream : streams_) {
        for (const StackCost& entry : stream.stacks) used[entry.metric] = true;
        for (const ArcCost& arc : stream.arcs) used[arc.metric] = true;
    }
    return used;
}

RankCosts CostSums::take() && {
    RankCosts costs;
    for (Stream& stream : streams_) {
        if (!stream.stacks.empty() || !stream.arcs.empty()) costs.push_back(std::move(stream));
    }
    std::ranges::sort(costs, {}, [](const Stream& stream) { return key_of(stream.pid, stream.tid); });
    return costs;
}

}  // namespace mpiprof

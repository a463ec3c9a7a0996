// Adds up one rank's costs, so that memory grows with its distinct stacks and not with its samples.
#pragma once

#include <cstdint>

#include "resolver/import/id_map.hpp"
#include "resolver/model/profile.hpp"

namespace mpiprof {

using StreamId = Id<Stream>;

/// The metric of this name and kind, added where it is new.
MetricId intern_metric(Table<Metric>& metrics, const Metric& metric);

/// The sum of the magnitudes of some costs. While it fits, so does every sum of any of them.
class CostVolume {
public:
    /// Throws MalformedInput where it no longer fits.
    void add(Cost cost) {
        const Cost room = INT64_MAX - sum_;
        if (cost > room || cost < -room) overflow();
        sum_ += cost < 0 ? -cost : cost;
    }
    Cost sum() const { return sum_; }

private:
    [[noreturn]] static void overflow();

    Cost sum_ = 0;
};

class CostSums {
public:
    StreamId stream(std::uint32_t pid, std::uint32_t tid);
    Stream& operator[](StreamId id) { return streams_[id]; }

    /// Saves the rows from being moved as they grow.
    void expect_stacks(StreamId stream, std::size_t count);

    void add(StreamId stream, const StackCost& cost);
    void add(StreamId stream, const ArcCost& arc);

    /// How many costs were added so far.
    std::uint64_t count() const { return count_; }
    Table<Metric, bool> used_metrics(std::size_t metric_count) const;
    Cost volume() const { return volume_.sum(); }

    /// The streams that have cost, by process and thread.
    RankCosts take() &&;

private:
    /// Most stacks belong to one thread and metric. Their row is found without hashing.
    struct FirstRow {
        StreamId stream;
        MetricId metric;
        Id<StackCost> row;
    };

    Id<StackCost> row_for(StreamId stream, const StackCost& cost);

    Table<Stream> streams_;
    IdMap<Stream> stream_ids_;
    Table<StackNode, FirstRow> first_rows_;
    IdMap<StackCost> further_rows_;
    IdMap<ArcCost> arc_rows_;
    CostVolume volume_;
    std::uint64_t count_ = 0;
};

}  // namespace mpiprof

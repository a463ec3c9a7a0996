// A rank's costs by stack once more, for each slice of its run. Most reports never look at them, so they stay
// packed, and merging renumbers only a list of their stacks.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "resolver/model/costs.hpp"
#include "resolver/model/stored_bytes.hpp"
#include "wrappers/rundir/call_paths_record.hpp"

namespace mpiprof {

/// Whose cost it is. That of a blocked thread is time, and has no metric.
struct CostOrigin {
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;
    MetricId metric;
    ThreadState state{};

    auto operator<=>(const CostOrigin&) const = default;
};

/// A slice may have several for one origin and stack.
struct TimedCost {
    std::int64_t time_ns = 0;  ///< the middle of its slice
    CostOrigin origin;
    StackId stack;
    Cost cost = 0;
    std::uint64_t samples = 0;
};

/// Times are since the rank's start.
struct SlicedCosts {
    std::int64_t slice_ns = 0;
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
    bool has_metric = false;  ///< else it holds only blocked time
    RarelyReadBytes index;
    RarelyReadBytes slices;

    /// By rising time. It stops at the bytes of a damaged cache, and does not check the ids.
    void for_each(const std::function<void(const TimedCost&)>& visit) const;

    void renumber(const Table<StackNode, StackId>& ids);
    void renumber(const Table<Metric, MetricId>& ids);
};

/// Makes SlicedCosts, in a space that grows with the distinct stacks and not with the samples. It is quickest
/// where the costs come by rising time.
class CostSlicer {
public:
    /// When it has `most` slices, it joins them in pairs.
    CostSlicer(std::int64_t start_ns, std::int64_t slice_ns, std::size_t most)
        : made_{.slice_ns = slice_ns, .start_ns = start_ns, .end_ns = start_ns}, most_{most} {}

    /// One from before the start falls into the first slice.
    void add(const TimedCost& cost);

    bool empty() const { return slices_.empty(); }
    SlicedCosts finish() &&;

    struct Origin {
        CostOrigin origin;
        Cost usual_cost = 0;  ///< of one sample
    };

    /// The arithmetic on these is unsigned, so it may wrap around.
    struct Sum {
        std::uint64_t stack = 0;
        std::uint64_t origin = 0;
        std::uint64_t samples = 0;
        std::uint64_t beyond_usual = 0;  ///< the cost, less the usual one for each sample
    };

private:
    struct OpenSum {
        Sum sum;
        Id<OpenSum> same_stack;  ///< an earlier one, of another origin
    };

    std::uint32_t number_of(const TimedCost& cost);
    void open_slice_at(std::int64_t time_ns);
    void add_to_open_slice(const Sum& more);
    void close_slice(std::string& bytes);
    void join_pairs();

    SlicedCosts made_;
    std::size_t most_;
    std::vector<std::string> slices_;
    std::vector<Origin> origins_;
    std::map<CostOrigin, std::uint32_t> origin_numbers_;
    std::uint32_t last_origin_ = 0;

    std::size_t open_slice_ = 0;
    std::int64_t open_from_ns_ = 0;
    std::int64_t open_to_ns_ = 0;
    Table<OpenSum> open_sums_;
    std::vector<Id<OpenSum>> last_of_stack_;
};

}  // namespace mpiprof

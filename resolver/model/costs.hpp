// The costs of one rank, by stack or with call arcs, and the store that holds those of all ranks.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "resolver/model/table.hpp"

namespace mpiprof {

using MetricId = Id<struct Metric>;
using LocationId = Id<struct Location>;
using StackId = Id<struct StackNode>;
using RankId = Id<struct Rank>;

using Cost = std::int64_t;

/// Cost spent in the innermost frame of a stack. Exact tools have stacks of one frame, and no samples.
struct StackCost {
    StackId stack;
    MetricId metric;
    Cost cost = 0;
    std::uint64_t samples = 0;
};

/// The calls from one place to one function, and all that they cost. Each metric repeats `calls`.
struct ArcCost {
    LocationId call_site;
    LocationId callee;
    MetricId metric;
    Cost inclusive = 0;
    std::uint64_t calls = 0;
};

/// One thread of one process. Where a tool does not tell threads apart, `tid` is 0.
struct Stream {
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;
    std::string name;
    std::vector<StackCost> stacks;
    std::vector<ArcCost> arcs;
};

using RankCosts = std::vector<Stream>;

/// Keeps every rank's costs encoded, so that thousands of ranks fit and one at a time is expanded.
class CostStore {
public:
    CostStore();
    CostStore(CostStore&&) noexcept;
    CostStore& operator=(CostStore&&) noexcept;
    ~CostStore();

    void put(RankId rank, RankCosts costs);

    /// Empty for a rank without data. Safe from several threads.
    RankCosts get(RankId rank) const;

    /// The same without a copy, which for an exact tool has megabytes.
    std::shared_ptr<const RankCosts> share(RankId rank) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace mpiprof

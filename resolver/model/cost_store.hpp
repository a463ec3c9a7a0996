// Keeps every rank's costs compact, so that thousands of ranks fit and one at a time is expanded.
#pragma once

#include <memory>

#include "resolver/model/costs.hpp"

namespace mpiprof {

class CostStore {
public:
    CostStore();
    CostStore(CostStore&&) noexcept;
    CostStore& operator=(CostStore&&) noexcept;
    ~CostStore();

    void put(RankId rank, const RankCosts& costs);

    /// Empty for a rank without data. Safe from several threads.
    RankCosts get(RankId rank) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace mpiprof

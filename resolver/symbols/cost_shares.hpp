// Tells whether code costs next to nothing. Any MPI program touches dozens of stripped libraries on its way
// to main, and matching all of them with their static archives would take seconds. The answer depends on the
// profile alone, so a function has the same name in every view and format.
#pragma once

#include <mutex>
#include <span>

#include "resolver/model/profile.hpp"

namespace mpiprof {

/// Fractions of a metric. Of several metrics, the largest fraction counts.
struct CostShare {
    float self = 0;              ///< of all ranks together
    float callees = 0;           ///< the same, for what this code calls
    float self_on_one_rank = 0;  ///< of the rank that spends the most in this module

    /// docs/stripped-code.md states these limits.
    bool is_negligible() const { return self < 0.002F && callees < 0.05F && self_on_one_rank < 0.05F; }
};

class CostShares {
public:
    /// `profile` must outlive this. Its costs are not read before the first question.
    explicit CostShares(const Profile& profile) : profile_{profile} {}

    /// Of the code at these locations together. Safe from several threads.
    CostShare of(std::span<const LocationId> locations) const;

private:
    const Profile& profile_;
    mutable std::once_flag computed_;
    mutable Table<Location, CostShare> shares_;
};

}  // namespace mpiprof

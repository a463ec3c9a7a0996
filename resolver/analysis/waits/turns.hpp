// What ranks do in their turns, where each waits for the one before it and no rank is the late one.
#pragma once

#include <vector>

#include "resolver/analysis/waits/delays.hpp"

namespace mpiprof {

class Turns {
public:
    /// The paths of the instances' steps are those of `paths`.
    explicit Turns(const FunctionPaths& paths) : paths_{paths} {}

    /// The step of `rank` before `late` has filled `ns` of another rank's waiting.
    void add(const Instance& late, double ns, const LateRank& rank);

    /// `computing` says where the ranks compute, which may be only a small part of their turns.
    std::vector<ExtraFunction> functions(const std::vector<ExtraFunction>& computing) const;

private:
    const FunctionPaths& paths_;
    double computing_ns_ = 0;
    double held_ns_ = 0;       ///< in files, or asleep
    double seen_held_ns_ = 0;  ///< the sum of `held_`
    ComparedPaths held_;
};

}  // namespace mpiprof

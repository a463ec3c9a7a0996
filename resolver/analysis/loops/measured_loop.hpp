// What `loops --measure` has found for one loop, and the verdict that follows. docs/loops.md has the method.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "wrappers/rundir/patch_lines.hpp"

namespace mpiprof {

enum class Bound { unknown, memory, arithmetic, dependency, division };

/// Over the samples of all ranks.
struct Quartiles {
    double low = 0;
    double median = 0;
    double high = 0;
};

struct MeasuredLoop {
    using Figure = std::optional<Quartiles>;

    std::size_t samples = 0;
    std::optional<double> iterations;  ///< of an instance, on average
    Figure ns_per_iteration;
    std::optional<std::int64_t> traced_stride;

    // Shares of the original's time.
    Figure in_cache;
    Figure without_memory;
    Figure without_arithmetic;

    // Shares of its time in the cache.
    Figure with_known_branches;
    Figure chain_alone;
    Figure without_division;

    bool is_busy_moving = false;  ///< the number of its loads and stores limits it
    Bound bound = Bound::unknown;
    std::string doubt;              ///< why there is no verdict
    std::vector<std::string> gaps;  ///< for each figure that is missing: "not timed in cache: ..."
};

/// What the code tells.
struct LoopTraits {
    bool is_branchy = false;
    bool chases = false;  ///< see LoopFlow
};

/// `ranks` have one loop's records, and are not empty.
MeasuredLoop judge_loop(std::span<const TimedLoop> ranks, LoopTraits traits);

}  // namespace mpiprof

// What tells a rank that failed from one that was stopped, beside its exit status.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "resolver/model/costs.hpp"
#include "wrappers/rundir/crash_record.hpp"

namespace mpiprof {

struct Fate {
    std::optional<CrashFacts> crash;
    std::vector<LocationId> stack;   ///< of the crash, innermost first
    std::optional<int> stop_signal;  ///< by which the rank was told from outside to end
    std::int64_t ended_ns = 0;       ///< since the epoch; 0 where the rank has not recorded its end
};

}  // namespace mpiprof

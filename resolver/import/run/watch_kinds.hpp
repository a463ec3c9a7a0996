// The tallies about a rank's main thread. Caches store these, so their structs may grow only at the end.
#pragma once

#include "resolver/model/tallies.hpp"
#include "wrappers/rundir/call_paths_record.hpp"
#include "wrappers/rundir/watch_record.hpp"

namespace mpiprof {

/// A rank that mpiprof-rank has watched has one.
inline constexpr TallyKind<WatchRecord> watch_tallies{"main-thread"};

/// A frame of the stacks in which the main thread was blocked. They are no costs, since they would be only a
/// part of a metric. Frames are numbered from 1, and a caller comes before its callees.
struct BlockedFrame {
    LocationId location;  ///< as in a StackNode
    std::uint32_t caller = 0;
};
inline constexpr TallyKind<BlockedFrame> blocked_frame_tallies{"blocked-frames"};

struct BlockedTime {
    ThreadState state{};
    std::uint32_t frame = 0;  ///< the innermost one
    std::int64_t ns = 0;
    std::uint64_t samples = 0;
};
inline constexpr TallyKind<BlockedTime> blocked_time_tallies{"blocked-times"};

inline std::optional<WatchRecord> watch_of(const Rank& rank) {
    std::vector<WatchRecord> found = tallies_of(rank, watch_tallies);
    return found.empty() ? std::nullopt : std::optional{std::move(found.front())};
}

}  // namespace mpiprof

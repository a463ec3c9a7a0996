// What the reader asks of a profile: which costs to add up, and how.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "wrappers/message/ranges.hpp"

namespace mpiprof {

enum class Grouping { function, line, module, rank, thread, peer, time };

/// In nanoseconds since the job's start.
struct TimeRange {
    std::int64_t from_ns = 0;
    std::int64_t to_ns = INT64_MAX;
};

struct View {
    std::optional<std::string> metric;  ///< the profile's first where unset
    RankSelection ranks;
    Grouping by = Grouping::function;
    bool inline_frames = false;  ///< charge inlined functions, not the one that holds their code
    bool tree = false;
    bool fold = false;     ///< functions and lines keep only what the program computes
    bool explore = false;  ///< the groupings and the tree together, for a reader who can click
    bool verbose = false;
    std::optional<TimeRange> window;
    std::optional<std::string> callers;  ///< the function whose callers are shown, in place of any grouping
    bool traces = false;                 ///< each rank's calls are laid out over time
    std::size_t time_rows = 20;          ///< into which people get the slices joined; 0 for all

    /// Whether the reader is to see that grouping.
    bool shows(Grouping grouping) const {
        if (explore) return (grouping != Grouping::thread && grouping != Grouping::time) || by == grouping;
        return by == grouping && !tree && !callers;
    }
    bool needs(Grouping grouping) const { return by == grouping || shows(grouping); }
    bool needs_tree() const { return tree || explore; }
};

}  // namespace mpiprof

// What the reader asks of a profile: which costs to add up, and how.
#pragma once

#include <optional>
#include <string>

#include "wrappers/message/ranges.hpp"

namespace mpiprof {

enum class Grouping { function, line, module, rank, thread, peer };

struct View {
    std::optional<std::string> metric;  ///< the profile's first where unset
    RankSelection ranks;
    Grouping by = Grouping::function;
    bool inline_frames = false;  ///< charge inlined functions, not the one that holds their code
    bool tree = false;
    bool fold = false;     ///< functions and lines keep only what the program computes
    bool explore = false;  ///< the groupings and the tree together, for a reader who can click
    bool verbose = false;

    /// Whether the reader is to see that grouping.
    bool shows(Grouping grouping) const {
        return explore ? grouping != Grouping::thread || by == grouping : by == grouping && !tree;
    }
    bool needs(Grouping grouping) const { return by == grouping || shows(grouping); }
    bool needs_tree() const { return tree || explore; }
};

}  // namespace mpiprof

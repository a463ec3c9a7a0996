// One thread's stack in a report: for people and for programs.
#pragma once

#include <span>

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

struct ShownStack {
    std::span<const LocationId> locations;  ///< innermost first
    std::uint64_t omitted = 0;              ///< frames that were left out of a deep stack
    std::uint64_t omitted_at = 0;           ///< the place of the first location after them
    bool is_whole = true;
};

/// It ends at main, shows a recursion once, and without --verbose loses its middle beyond `most_lines`.
DataTable short_stack(const Analysis& analysis, const ShownStack& stack, std::size_t most_lines);

/// Every frame, inlined ones too.
Json stack_json(const Analysis& analysis, std::span<const LocationId> stack);

}  // namespace mpiprof

// Puts real names and lines into a callgrind file. Its headers, costs, calls and jumps stay as they are.
#pragma once

#include <string>
#include <string_view>

#include "resolver/model/symbols.hpp"

namespace mpiprof {

struct RewrittenCallgrind {
    std::string text;            ///< of a damaged file: what comes before the damage
    bool has_addresses = false;  ///< false where only whole functions could be named
};

/// `original` is one of the files that `rank` was imported from.
RewrittenCallgrind rewrite_callgrind(std::string_view original, const ResolvedProfile& resolved, RankId rank);

}  // namespace mpiprof

// Reads what `strace -f -T` writes.
#pragma once

#include <string_view>

#include "resolver/model/tool_results.hpp"

namespace mpiprof {

/// Lines that it does not understand are passed over.
TracedRank parse_strace(std::string_view text);

}  // namespace mpiprof

// The findings about main threads that spend their time on files, or are blocked.
#pragma once

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

/// At most one of the kind `io`, and one of the kind `blocked`.
std::vector<Finding> find_io_and_blocking(const Analysis& analysis);

}  // namespace mpiprof

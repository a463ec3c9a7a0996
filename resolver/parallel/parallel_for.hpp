// Spreads independent pieces of work over threads.
#pragma once

#include <cstddef>
#include <functional>

namespace mpiprof {

/// The threads to use for --jobs: 0 asks for every processor that this process may run on.
unsigned thread_count(unsigned jobs);

/// Calls `work` for each index below `count`, starting them in rising order.
/// Of the exceptions thrown, the one with the lowest index reaches the caller.
void parallel_for(std::size_t count, unsigned jobs, const std::function<void(std::size_t)>& work);

}  // namespace mpiprof

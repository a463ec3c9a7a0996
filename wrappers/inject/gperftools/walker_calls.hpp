// Calls of the stack walker to libc that could harm the program. The program's own pass through unchanged.
//
// libunwind tests addresses by writing to a pipe, and reads and closes its descriptors without asking whether
// they are still its own. And it reads each library's tables while it holds the loader's lock.
#pragma once

namespace mpiprof {

/// Comes first, also outside a run.
void find_walker_calls();

/// Puts the pipe back where the program has closed it. False while the program uses its descriptors.
bool restore_walker_pipe();

/// Whether a library's tables could not be read since the last call.
bool take_lookup_failure();

}  // namespace mpiprof

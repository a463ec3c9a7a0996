// The profiler's own thread, for what must happen while the program's threads sleep.
#pragma once

#include <cstdint>

namespace mpiprof {

/// Returns the nanoseconds until it is due again.
using Chore = std::int64_t (*)();

/// It does the chore until the main thread ends.
/// `gperftools` is a handle for dlsym: before glibc 2.34 it may be all that has libpthread.
void start_background_thread(void* gperftools, Chore chore);

/// Calls the chore now.
void wake_background_thread();

/// After pthread_exit in main, a process lives as long as any thread does: ours must not be that one.
/// False where there was none.
bool end_background_thread();

}  // namespace mpiprof

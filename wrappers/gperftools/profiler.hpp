// Runs gperftools in this process. It holds its samples in memory and writes a usable file only when
// stopped, so it is stopped and started again on a timer, and around whatever would lose or double them.
#pragma once

namespace mpiprof {

/// False where mpiprof-rank did not ask for a profile, or gperftools does not load.
bool start_profiling();

/// Around a fork or an exec. They do nothing in a child of vfork, which borrows its parent's memory.
void suspend_profiling();
void resume_profiling();

/// A library may be unloaded next. Such moments get a short part of their own: see unloads.hpp.
void expect_unloading();

/// The process ends. Returns once the last part is written, by this thread or another.
void finish_profiling();

}  // namespace mpiprof

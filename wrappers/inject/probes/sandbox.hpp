// A child process that may run any code on the program's data, and still changes nothing of the program's.
//
// Its private memory is a copy. Its shared mappings are read-only, and a page of them becomes a private copy
// when it is written to. The kernel refuses its system calls, and ends it after a little CPU time. The
// program gets no SIGCHLD, and its own calls of wait do not see the child. Only for x86-64.
#pragma once

#include <optional>
#include <span>

#include "wrappers/rundir/patch_block.hpp"

namespace mpiprof {

struct SandboxWork {
    void (*run)();
    void (*on_failure)(ReplayFailure failure);  ///< in a signal's handler, which it may leave by a jump
    void* results;                              ///< a shared mapping that stays shared
};

/// Returns when the child has ended, with a failure where `run` never began. For one thread at a time.
std::optional<ReplayFailure> run_in_sandbox(const SandboxWork& work);

}  // namespace mpiprof

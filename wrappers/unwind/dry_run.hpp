// Leaves a frame that has no call-frame information: a hand-written kernel, generated code, a PLT stub,
// .init.
//
// The function itself knows the way out. So its instructions are followed, without running them, along some
// path to a return. Any path will do, since all must restore the stack pointer and the caller's registers.
#pragma once

#include <optional>

#include "wrappers/unwind/conventions.hpp"

namespace mpiprof {

/// A step as in frame_step.hpp, from the instruction at `address`. `has_called` says that a call precedes it.
std::optional<Word> dry_run_to_return(const Conventions& conventions, Word address, bool has_called,
                                      Registers& registers, const ThreadMemory& memory);

}  // namespace mpiprof

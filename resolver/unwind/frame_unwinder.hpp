// This folder turns the copies of the stack that perf takes with --call-graph=dwarf into call stacks. It
// follows the call-frame information of the modules (module_frames.hpp), one step at a time
// (wrappers/unwind), and uses the calling convention where a function has none. A stack that it cannot follow
// is marked as cut, never guessed; stack_warnings.hpp says why.
#pragma once

#include <memory>

#include "resolver/model/unwinder.hpp"
#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

/// `modules` must outlive the unwinder.
std::unique_ptr<Unwinder> make_frame_unwinder(ModuleStore& modules);

}  // namespace mpiprof

// Walks the calling thread's stack with the unwinder of wrappers/unwind. It takes no lock and allocates
// nothing, so it is safe in every signal handler. A damaged stack ends the walk, and does no other harm.
//
// The size of `room` is the depth up to which a stack is kept whole. Beyond that, the middle is left out.
#pragma once

#include <ucontext.h>

#include <span>

#include "wrappers/inject/runtime/interposed.hpp"
#include "wrappers/unwind/walked_stack.hpp"

namespace mpiprof {

/// For a sample: from where a signal interrupted the thread. The stack has at least that frame. Of many
/// thousands of frames it passes over most, so `omitted` may be too small.
WalkedStack walk_interrupted(const ucontext_t& context, std::span<Word> room);

/// Counts every frame. `is_wild` says that a call or return has gone to an address without code.
WalkedStack walk_crashed(const ucontext_t& context, bool is_wild, std::span<Word> room);

/// The first frames are the runtime's own.
WalkedStack walk_from_here(std::span<Word> room);

/// The top of the outermost nearby frame of the function with this entry, or 0.
Word outermost_frame_of(Word function);

}  // namespace mpiprof

// The walk of a thread of which only the stack pointer and the instruction are known.
//
// Most other registers turn up in the slots where inner frames have saved them. Where a frame's rules need
// one that has not, mostly the frame pointer, the stack is searched for the frame. Its arrays may hold the
// remains of earlier calls, so a find must lead to the thread's first function, by calls that can have
// reached the functions that they seem to have called.
#pragma once

#include <span>

#include "wrappers/unwind/outside/remote_process.hpp"

namespace mpiprof {

/// After `process.begin_walk`.
WalkedStack walk_without_registers(RemoteProcess& process, Word instruction, std::span<Word> room);

}  // namespace mpiprof

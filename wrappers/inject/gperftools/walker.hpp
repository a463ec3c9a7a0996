// gperftools' stack walker, kept from harming the program: its faults and deadlocks cost stacks, and no more.
//
// libunwind tests addresses by writing to a pipe, and reads and closes its descriptors without asking whether
// they are still its own. And it reads each library's tables while it holds the loader's lock. So its calls
// of pipe2 and dl_iterate_phdr are intercepted. The program's own pass through unchanged.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <span>

#include "wrappers/rundir/gperftools_part.hpp"
#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {

/// Some of gperftools' methods start inside the signal handler, and some at the interrupted instruction.
inline constexpr std::size_t most_handler_frames = 16;

using StackBuffer = std::array<std::uintptr_t, most_handler_frames + deepest_sampled_stack + 2>;

/// Comes first, also outside a run.
void find_walker_calls();

/// Returns a handle for dlsym, or null with the reason in the block.
void* load_walker(SampleBlock& block);

/// The number of loads and unloads so far. 0 where the loader is locked, and a walk would wait for ever.
std::uint64_t count_loader_changes();

/// The interrupted instruction, then return addresses. A stack that is not whole ends in cut_stack_mark.
std::span<const std::uintptr_t> walk_interrupted_stack(ucontext_t& context, StackBuffer& buffer,
                                                       bool loader_is_free);

/// Whether this thread is inside the walker.
bool is_walking();

/// Whether the walker has crashed or hung, and is no longer called.
bool has_walker_failed();

}  // namespace mpiprof

// gperftools' stack walker, kept from harming the program: its faults and deadlocks cost stacks, and no more.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <span>

#include "wrappers/inject/gperftools/control_block.hpp"

namespace mpiprof {

/// Returns a handle for dlsym, or null with the reason in the block.
void* load_walker(ControlBlock& control);

/// The interrupted instruction, then return addresses. A stack that is not whole ends in cut_stack_mark.
/// For one thread at a time, and valid until the next call.
std::span<const std::uintptr_t> walk_interrupted_stack(ucontext_t& context);

/// Whether this thread is inside the walker.
bool is_walking();

}  // namespace mpiprof

// The two forms in which a sample's stack enters the ring. Each function runs in the signal handler, on the
// runtime's signal stack, and returns false where the ring had no room.
#pragma once

#include <ucontext.h>

#include "wrappers/rundir/sample_block.hpp"

namespace mpiprof {

/// For the sampler's start function, and for the child of a fork, whose ring is a new one.
void prepare_stacks();
void forget_described_code();

/// For --tool=sample. Each frame is named by the module that holds it at the moment of the sample, so it does
/// not matter what is loaded at the same addresses before or afterwards.
bool add_places(SampleRing& ring, SampleHead head, const ucontext_t& context);

/// For --tool=pprof, whose files have addresses and a list of the mappings.
bool add_addresses(SampleBlock& block, SampleHead head, const ucontext_t& context);

/// At exit there is no later sample that could describe new code.
void describe_last_mappings(SampleBlock& block);

}  // namespace mpiprof

// Where gperftools' output goes: cpu.prof.<pid>.<part>, each a whole profile of a stretch of time.
//
// Left alone, gperftools holds a low descriptor that a script may reuse, aborts the program when the
// disk is full, and prints a line for each profile. So its output passes through here.
#pragma once

#include "wrappers/gperftools/control_block.hpp"

namespace mpiprof {

/// The file name to give to ProfilerStart.
inline constexpr const char* part_placeholder = "/proc/mpiprof-part";

void capture_output(void* libprofiler, ControlBlock& block);

/// What gperftools writes next begins a new part.
void begin_part();

/// Tells the reader that the part just written lists every library that it may have sampled.
void note_no_unloads();

/// The current part gets no file if it has no samples: a script would leave hundreds.
void drop_part_if_empty();

}  // namespace mpiprof

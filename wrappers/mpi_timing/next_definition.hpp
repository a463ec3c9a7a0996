// Finds the function that a call would have reached without this library.
#pragma once

namespace mpiprof {

/// Another PMPI tool's definition, or MPI's own. Where there is none, ends the process as the loader would.
void* next_definition(const char* name, const void* caller);

}  // namespace mpiprof

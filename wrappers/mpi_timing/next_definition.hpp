// Finds the function that a call would have reached without this library.
#pragma once

namespace mpiprof {

/// Another PMPI tool's definition, or MPI's own; else null.
void* find_definition(const char* name, const void* caller);

/// The same, but where there is none it ends the process, as the loader would.
void* next_definition(const char* name, const void* caller);

/// Whether two addresses lie in one library.
bool in_one_object(const void* first, const void* second);

}  // namespace mpiprof

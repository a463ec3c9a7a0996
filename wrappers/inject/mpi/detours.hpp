// A detour is an address of mpiprof's that stands for one definition of one MPI function. A call to it
// arrives in mpiprof_pass_on, which knows from the detour's number where the call was going.
#pragma once

#include "wrappers/inject/runtime/linked_object.hpp"
#include "wrappers/rundir/mpi_functions.hpp"

namespace mpiprof {

struct Detour {
    Word target : 61;
    bool is_c : 1;  ///< see MpiSymbol
    bool is_large : 1;
    bool is_of_library : 1;  ///< a C function of the running MPI itself, not of a binding or a tool in front
                             ///< of it
};

/// The address that stands for this definition. The callers hold the loader's lock.
/// Where a function has more definitions than there is room for, it is the definition itself.
Word add_detour(MpiFunction function, Detour detour);

/// The same for a definition that has a detour already. Any other address is returned as it is.
Word detour_to(MpiFunction function, Word target);

/// The other way round.
Word behind_detour(Word address);

/// The start of the code that all detours of the function run, as stacks show it.
Word detour_code_of(MpiFunction function);

void mark_detours_into(const LinkedObject& library);

const Detour& detour_numbered(unsigned number);
MpiFunction function_of_detour(unsigned number);

/// The arguments that the calling convention passes in registers.
#if defined(__x86_64__)
inline constexpr std::size_t register_arguments = 6;
#else
inline constexpr std::size_t register_arguments = 8;
#endif

}  // namespace mpiprof

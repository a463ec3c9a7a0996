// Under mpi4py every call site lies in mpi4py itself, and the stack shows only the interpreter. So this asks
// Python which line of the script has made the call.
#pragma once

#include "wrappers/inject/runtime/linked_object.hpp"

namespace mpiprof {

struct CodeRange {
    Word begin = 0;
    Word size = 0;

    bool contains(Word address) const { return address - begin < size; }
};

/// Empty until mpi4py is loaded.
[[gnu::visibility("hidden")]] extern constinit CodeRange mpi4py_code;

/// For each object that is loaded.
void look_for_mpi4py(const dl_phdr_info& object);

/// After a call from mpi4py. Gives the site's time since the last look to the current line. It looks so
/// seldom that this takes a hundredth of that time.
void note_python_line();

}  // namespace mpiprof

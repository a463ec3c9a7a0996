// What other sections need to know of Python.
#pragma once

#include "resolver/model/module.hpp"

namespace mpiprof {

/// CPython's program or library.
bool is_python_interpreter(const Module& module);

}  // namespace mpiprof

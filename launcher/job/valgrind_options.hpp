// Asks valgrind about the user's --tool-arg before any rank starts.
#pragma once

#include "wrappers/rundir/plan.hpp"

namespace mpiprof {

/// Throws an Error in valgrind's words. Does nothing for other tools, or where this host has no valgrind.
void refuse_bad_valgrind_options(const ToolPlan& plan);

}  // namespace mpiprof

// The profiler's signals, of which the program sees nothing. It can neither block nor reset the sample
// signal. A handler that saves the profile stands in for the default action of each fatal signal, and reads
// as SIG_DFL. Crashes and MPI_Abort are left to the crash recorder, which calls mpiprof_before_death.
#pragma once

namespace mpiprof {

/// Comes first, also outside a run.
void find_signal_functions();

void take_over_signals();

}  // namespace mpiprof

# The part of the runtime that calls no library at all. The auditor and mpiprof-rank use it too.
mpiprof_injected(mpiprof_freestanding STATIC USES rundir)

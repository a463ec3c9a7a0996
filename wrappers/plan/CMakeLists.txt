mpiprof_library(plan USES rundir)

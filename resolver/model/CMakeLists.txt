mpiprof_library(model USES bytes rundir)

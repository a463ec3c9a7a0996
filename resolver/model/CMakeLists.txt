mpiprof_library(model USES rundir)

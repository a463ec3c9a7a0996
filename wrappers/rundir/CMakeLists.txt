mpiprof_library(rundir USES message)

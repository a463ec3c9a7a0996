mpiprof_library(loader USES rundir LINKS mpiprof_freestanding)

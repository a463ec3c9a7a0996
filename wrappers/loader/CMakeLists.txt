mpiprof_library(loader USES plan LINKS mpiprof_freestanding)

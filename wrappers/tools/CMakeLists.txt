mpiprof_library(tools USES plan system loader LINKS mpiprof_freestanding)

mpiprof_library(tools USES events plan system loader LINKS mpiprof_freestanding)

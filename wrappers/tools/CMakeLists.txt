mpiprof_library(tools USES collector counters loader LINKS mpiprof_freestanding)

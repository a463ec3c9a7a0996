mpiprof_library(tools USES counters loader LINKS mpiprof_freestanding)

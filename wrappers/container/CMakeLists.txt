mpiprof_library(container USES collector loader LINKS mpiprof_freestanding)

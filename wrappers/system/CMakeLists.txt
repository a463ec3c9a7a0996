mpiprof_library(system USES message)

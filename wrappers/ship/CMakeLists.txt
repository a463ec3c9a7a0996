mpiprof_library(ship USES plan system)

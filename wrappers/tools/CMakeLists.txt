mpiprof_library(tools USES plan)

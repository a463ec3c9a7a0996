mpiprof_library(tools USES plan system loader)

mpiprof_library(patch USES symbols)

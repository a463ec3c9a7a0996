mpiprof_library(model USES message)

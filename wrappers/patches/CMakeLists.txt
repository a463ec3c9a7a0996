mpiprof_library(patches USES collector)

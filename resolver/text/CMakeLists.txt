mpiprof_library(text USES message)

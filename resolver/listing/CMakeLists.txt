mpiprof_library(listing USES symbols code)

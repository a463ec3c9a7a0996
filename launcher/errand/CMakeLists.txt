mpiprof_library(errand USES mpi process ship terminal)

mpiprof_library(mpi USES plan options)

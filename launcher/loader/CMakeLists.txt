mpiprof_library(loader_options USES loader mpi options)

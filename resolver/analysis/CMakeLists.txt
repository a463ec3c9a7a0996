mpiprof_library(analysis USES model rundir)

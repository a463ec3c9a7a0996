mpiprof_library(collector USES rundir LINKS mpiprof_freestanding Threads::Threads)

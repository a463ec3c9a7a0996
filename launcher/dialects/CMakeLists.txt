mpiprof_library(dialects USES cli rundir)

mpiprof_library(job USES container hosts tools)

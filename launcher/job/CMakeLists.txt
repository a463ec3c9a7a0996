mpiprof_library(job USES errand tools)

mpiprof_library(job USES analysis container export hosts tools)

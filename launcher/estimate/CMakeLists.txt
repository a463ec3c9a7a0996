mpiprof_library(estimate USES analysis listing process)

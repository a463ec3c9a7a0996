mpiprof_library(job USES gather loader_options tools)

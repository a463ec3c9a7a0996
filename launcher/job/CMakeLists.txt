mpiprof_library(job USES container gather loader_options tools)

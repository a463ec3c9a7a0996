mpiprof_library(team USES pipeline)

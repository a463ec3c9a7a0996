mpiprof_library(watch USES collector unwinder)

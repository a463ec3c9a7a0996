mpiprof_library(libraries USES debuginfo elf import model parallel rundir text)

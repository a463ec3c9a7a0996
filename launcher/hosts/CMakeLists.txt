mpiprof_library(hosts USES agent dialects elf process)

mpiprof_library(symbols USES debuginfo elf match model parallel)

mpiprof_library(unwind USES symbols elf model rundir LINKS fmt::fmt)

mpiprof_library(unwind USES symbols elf model LINKS fmt::fmt)

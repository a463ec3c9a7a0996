mpiprof_library(match USES code elf model LINKS fmt::fmt)

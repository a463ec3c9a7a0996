mpiprof_library(match USES elf model LINKS fmt::fmt)

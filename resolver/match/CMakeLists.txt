mpiprof_library(match USES code debuginfo elf model LINKS fmt::fmt)

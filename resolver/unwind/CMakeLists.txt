mpiprof_library(unwind USES elf model LINKS $<TARGET_NAME_IF_EXISTS:mpiprof_symbols> fmt::fmt)

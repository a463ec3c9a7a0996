mpiprof_library(gather USES errand elf)

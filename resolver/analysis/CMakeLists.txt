mpiprof_library(analysis USES import report symbols LINKS fmt::fmt)

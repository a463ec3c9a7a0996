mpiprof_library(analysis USES import patch report LINKS fmt::fmt)

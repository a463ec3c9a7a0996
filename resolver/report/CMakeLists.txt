mpiprof_library(report USES analysis text LINKS fmt::fmt)

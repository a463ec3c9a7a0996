mpiprof_library(doctor USES analysis job LINKS fmt::fmt)

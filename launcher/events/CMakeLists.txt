mpiprof_library(event_guide USES events text LINKS fmt::fmt)

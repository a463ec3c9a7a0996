mpiprof_library(crashes USES model code message LINKS fmt::fmt)

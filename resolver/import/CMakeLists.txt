mpiprof_library(import USES model bytes rundir parallel LINKS fmt::fmt)

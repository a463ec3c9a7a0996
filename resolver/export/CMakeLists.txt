mpiprof_library(export USES pipeline debuginfo report LINKS fmt::fmt)

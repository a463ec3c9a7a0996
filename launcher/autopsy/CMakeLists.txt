mpiprof_library(autopsy USES crashes import symbols process report LINKS fmt::fmt)

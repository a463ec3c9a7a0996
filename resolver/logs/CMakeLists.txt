find_package(EXPAT REQUIRED)
mpiprof_library(logs USES analysis bytes model rundir LINKS EXPAT::EXPAT)

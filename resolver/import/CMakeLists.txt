find_package(EXPAT REQUIRED)
mpiprof_library(import USES bytes model parallel LINKS fmt::fmt EXPAT::EXPAT)

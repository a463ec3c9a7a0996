find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS filesystem)
mpiprof_library(process USES rundir LINKS Boost::filesystem Threads::Threads)

find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options)
mpiprof_library(options USES message LINKS Boost::program_options)

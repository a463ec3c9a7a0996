find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options)
mpiprof_library(cli USES report LINKS Boost::program_options Threads::Threads)

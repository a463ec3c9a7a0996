mpiprof_library(parallel LINKS Threads::Threads)

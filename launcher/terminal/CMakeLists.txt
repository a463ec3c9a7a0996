mpiprof_library(terminal USES text LINKS Threads::Threads)
